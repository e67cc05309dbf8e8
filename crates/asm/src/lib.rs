//! Assembly sources and objects in and out of portwise.
