//! The result types of portwise, and their text, plots and HTML.
