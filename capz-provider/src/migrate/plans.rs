//! The provider's first pass over each object, as a plan. It has the controllers' own code make the scopes.

use std::{fmt, sync::Arc};

use capz::{Action, Change, Error, ErrorKind, Plan, PlannedResource, arm::Cloud};
use capz_kube::{Admission, Kind, Object};
use futures::{StreamExt, stream};
use serde_json::{Map, Value};

use super::{
    stored::{Stored, is_blank, some_of},
    survey::Survey,
};
use crate::{
    args::CheckArgs,
    azure::cloud_of,
    blocked::OrBlocked,
    cluster_api::{CLUSTER_NAME_LABEL, CoreKind, cluster_name_of},
    identity::Session,
    kinds::{Clusters, ControlPlanes, Machines, ManagedPools, Pools, Provider},
};

const AT_ONCE: usize = 8;

pub(super) struct Rehearsal {
    pub(super) cluster: String,
    pub(super) object: String,
    lines: Vec<String>,
    /// Why adopting it may do more than change tags.
    pub(super) doubt: Option<String>,
}

pub(super) async fn rehearse_all(survey: &Survey, args: &CheckArgs) -> capz::Result<Vec<Rehearsal>> {
    let provider = Arc::new(Provider::rehearsing(&args.target, args.owner_prefix.as_ref())?);
    let mut all = rehearse(&Clusters(provider.clone()), survey).await;
    all.extend(rehearse(&ControlPlanes(provider.clone()), survey).await);
    all.extend(rehearse(&ManagedPools(provider.clone()), survey).await);
    all.extend(rehearse(&Machines(provider.clone()), survey).await);
    all.extend(rehearse(&Pools(provider), survey).await);
    all.extend(
        survey.objects.iter().filter(|it| it.kind() == "AzureMachineTemplate").filter_map(|it| of_template(it, survey)),
    );
    Ok(all)
}

async fn rehearse<K: Kind<Context: AsRef<OrBlocked<Session>>>>(kind: &K, survey: &Survey) -> Vec<Rehearsal> {
    let objects = survey.objects.iter().filter(|it| it.resource == kind.resource());
    let rehearsals = stream::iter(objects).map(async |stored| {
        let object = Object::outside_a_pass(&survey.client, &stored.resource, stored.object.clone());
        Rehearsal::new(stored, plan(kind, &object).await)
    });
    rehearsals.buffered(AT_ONCE).collect().await
}

/// There is none for an object that the provider would leave alone.
async fn plan<K: Kind<Context: AsRef<OrBlocked<Session>>>>(kind: &K, object: &Object) -> capz::Result<Option<Plan>> {
    let Admission::Active(context) = kind.admit(object).await? else { return Ok(None) };
    let scope = kind.scope(object, &context, kind.owner(object, &context)).await?;
    // `Kind::reconciler` would put a finalizer on the identity.
    let reconciler = context.as_ref().as_ref()?.reconciler.clone().with_policy(kind.policy(object, &context));
    let state = object.state()?;
    match object.is_deleting() {
        true => reconciler.plan_delete(&scope, &state).await.map(Some),
        false => reconciler.plan(&scope, &state).await.map(Some),
    }
}

/// What CAPZ has made from such a template is adopted, but no machine of it could be replaced.
fn of_template(template: &Stored, survey: &Survey) -> Option<Rehearsal> {
    let cluster = CoreKind::Cluster.owner_of(&template.object.metadata)?;
    let mut networks = survey.objects.iter().filter(|it| it.kind() == "AzureCluster");
    let network = networks
        .find(|it| it.namespace() == template.namespace() && cluster_name_of(&it.object.metadata) == Some(cluster));
    let environment = network.and_then(|it| it.spec()["azureEnvironment"].as_str());
    let fault = fault_for_a_new_machine(&template.spec()["template"]["spec"], environment)?;
    let doubt = format!("its next machine would be refused: {fault}");
    Some(Rehearsal {
        cluster: format!("Cluster {}/{cluster}", template.namespace()),
        object: format!("{} {}", template.kind(), template.name()),
        lines: vec![format!("! {doubt}")],
        doubt: Some(doubt),
    })
}

/// What a machine's scope accepts only of a VM that CAPZ has made.
fn fault_for_a_new_machine(spec: &Value, azure_environment: Option<&str>) -> Option<&'static str> {
    let role = &spec["systemAssignedIdentityRole"];
    let wants_role = spec["identity"] == "SystemAssigned" && !role.as_object().is_some_and(Map::is_empty);
    let wants_bootstrap = spec["disableVMBootstrapExtension"] == false;
    let is_public = cloud_of(azure_environment).is_ok_and(|cloud| cloud == Cloud::public());
    if wants_role && ["definitionID", "scope"].iter().any(|it| is_blank(&role[it])) {
        Some("systemAssignedIdentityRole needs definitionID and scope, since the provider grants no default role")
    } else if wants_bootstrap && spec["disableExtensionOperations"] == true {
        Some("disableVMBootstrapExtension cannot be false beside disableExtensionOperations")
    } else if wants_bootstrap && !is_public {
        Some("disableVMBootstrapExtension cannot be false outside AzurePublicCloud")
    } else {
        None
    }
}

impl Rehearsal {
    fn new(object: &Stored, planned: capz::Result<Option<Plan>>) -> Self {
        let (lines, doubt) = match planned {
            Ok(None) => (vec!["left alone".to_owned()], None),
            Err(error) if error.kind() == ErrorKind::Unfinished => (vec![format!("? {}", error.message())], None),
            Err(error) => (vec![format!("! {error}")], Some(error.to_string())),
            Ok(Some(plan)) => {
                let outcomes = plan.scope_outcomes().iter().map(|outcome| format!("? {outcome}"));
                let warnings = plan.warnings().iter().map(|warning| format!("  warning: {warning}"));
                (plan.resources().iter().map(describe).chain(outcomes).chain(warnings).collect(), doubt(object, &plan))
            }
        };
        Self {
            cluster: format!("Cluster {}/{}", object.namespace(), object.label(CLUSTER_NAME_LABEL).unwrap_or("(none)")),
            object: format!("{} {}", object.kind(), object.name()),
            lines,
            doubt,
        }
    }
}

fn doubt(object: &Stored, plan: &Plan) -> Option<String> {
    // Somebody has asked for a delete.
    let is_unasked = |it: &&PlannedResource| writes_more_than_tags(it) && !object.is_deleting();
    let written = some_of(plan.resources().iter().filter(is_unasked).map(|it| it.id().short_name()));
    plan.errors().next().map(Error::to_string).or(written.map(|some| format!("more than tags would change, on {some}")))
}

fn writes_more_than_tags(resource: &PlannedResource) -> bool {
    resource.follow_up().is_some()
        || match resource.action() {
            Action::Create | Action::Delete => true,
            // One with no changes has failed, and is written again whole.
            Action::Update => resource.changes().is_empty() || !resource.changes().iter().all(Change::is_tag),
            _ => false,
        }
}

fn describe(resource: &PlannedResource) -> String {
    let name = resource.id().short_name();
    match resource.action() {
        _ if writes_more_than_tags(resource) => resource.to_string(),
        Action::Nothing => format!("  {name}: ours, with no write"),
        Action::Unmanaged => format!("  {name}: used as it is, and not adopted"),
        Action::Update => {
            let tags: Vec<_> = resource.changes().iter().map(Change::path).collect();
            format!("~ {name}: adopted, by writing {}", tags.join(", "))
        }
        _ => resource.to_string(),
    }
}

impl fmt::Display for Rehearsal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "  {}", self.object)?;
        self.lines.iter().flat_map(|text| text.lines()).try_for_each(|line| writeln!(f, "    {line}"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_template_that_asks_for_the_bootstrap_extension_is_flagged_outside_the_public_cloud() {
        let spec = json!({"disableVMBootstrapExtension": false});
        for public in [None, Some(""), Some("AzurePublicCloud")] {
            assert_eq!(fault_for_a_new_machine(&spec, public), None);
        }
        assert!(fault_for_a_new_machine(&spec, Some("AzureChinaCloud")).unwrap().contains("outside AzurePublicCloud"));
        assert_eq!(fault_for_a_new_machine(&json!({}), Some("AzureChinaCloud")), None);
    }
}
