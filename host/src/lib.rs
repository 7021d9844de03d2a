//! Finds bugs in Agentuity's cloud sandboxes.
