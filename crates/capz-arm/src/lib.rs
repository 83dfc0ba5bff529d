//! The Azure Resource Manager client of capz.
