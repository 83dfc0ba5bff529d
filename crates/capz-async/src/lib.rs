//! The capz engine: resumable create-or-update and delete for Azure resources.
