//! Writes whole files, and takes turns with other processes.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

/// Renames a finished file into place, so that nobody reads half of it, even after a kill.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    file.write_all(content)?;
    file.persist(&path)?;
    Ok(())
}

/// Waits until no other process has this lock. It is held until the file is dropped.
pub async fn take_turn(folder: &Path, name: &str, patience: Duration) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    let (lock, start) = (File::create(folder.join(name))?, Instant::now());
    loop {
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) if start.elapsed() < patience => {
                tokio::time::sleep(Duration::from_millis(20)).await
            }
            Err(TryLockError::WouldBlock) => {
                return Err(io::Error::other("it is locked by another fuzz-host"));
            }
            locked => return Ok(locked.map(|()| lock)?),
        }
    }
}

/// Whether the error says that there is no such file, as opposed to one that cannot be reached.
pub fn is_absent(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
    )
}
