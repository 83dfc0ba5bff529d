//! An Azure Resource Manager simulator for tests, on virtual time.
