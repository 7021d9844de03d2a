//! The parent task that a record's findings are filed under.

#[derive(Clone, Debug, Default)]
pub struct Epic {
    pub id: Option<String>,
    /// The title that it was to be created with. If the reply was lost, this is how it is found.
    pub attempt: Option<String>,
    /// Whether its description names all its children.
    pub listed: bool,
}
