"""Ray: starting or joining it, and what runs on its workers. Only this package imports Ray."""
