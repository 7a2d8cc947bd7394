//! A running reader on a site with several floors.
