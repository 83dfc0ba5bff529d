//! Cluster API conditions and the Ready summary.
