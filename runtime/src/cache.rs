//! A folder of entries that many processes share. Nothing in it can fail: any trouble is a miss.
//!
//! An entry is a checksum of its key and its contents, and then the contents. It appears by a rename, so a reader sees
//! all of it or none. Those that have been used least recently go when the folder outgrows its limit.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

const ENTRY: &str = "qdentry";
const UNFINISHED: &str = "qdpart";
/// An unfinished file this old was left by a process that was killed.
const ABANDONED: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
pub struct Digest([u8; 32]);

impl Digest {
    pub fn of(parts: &[&[u8]]) -> Self {
        let mut hasher = blake3::Hasher::new();
        for part in parts {
            hasher.update(&part.len().to_le_bytes()).update(part);
        }
        Self(hasher.finalize().into())
    }
}

impl std::fmt::Display for Digest {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        blake3::Hash::from(self.0).fmt(formatter)
    }
}

pub struct Cache {
    folder: PathBuf,
    limit: u64,
    /// How many bytes this process may write before it looks at the size of the folder again.
    allowance: AtomicU64,
}

impl Cache {
    pub fn new(folder: PathBuf, limit: u64) -> Self {
        Self { folder, limit, allowance: 0.into() }
    }

    fn path(&self, key: Digest) -> PathBuf {
        self.folder.join(format!("{key}.{ENTRY}"))
    }

    pub fn get<T: DeserializeOwned>(&self, key: Digest) -> Option<T> {
        let path = self.path(key);
        let bytes = fs::read(&path).ok()?;
        let (checksum, contents) = bytes.split_first_chunk()?;
        (Digest(*checksum) == Digest::of(&[&key.0, contents])).then_some(())?;
        _ = fs::File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        postcard::from_bytes(contents).ok()
    }

    pub fn put(&self, key: Digest, value: &impl Serialize) {
        let Ok(contents) = postcard::to_stdvec(value) else { return };
        let bytes = [&Digest::of(&[&key.0, &contents]).0[..], &contents].concat();
        if self.write(key, &bytes).is_ok()
            && self.allowance.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes.len() as u64)).is_err()
        {
            self.trim();
        }
    }

    fn write(&self, key: Digest, bytes: &[u8]) -> std::io::Result<()> {
        use std::io::Write;
        use std::os::unix::fs::DirBuilderExt;
        // Entries are code that will run, so only their owner may write them.
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let mut file = tempfile::Builder::new().suffix(&format!(".{UNFINISHED}")).tempfile_in(&self.folder)?;
        file.write_all(bytes)?;
        file.persist(self.path(key)).map(drop).map_err(|error| error.error)
    }

    /// Deletes the oldest entries if the folder is over its limit, and leaves room for more.
    fn trim(&self) {
        let mut entries = list(&self.folder);
        let mut total: u64 = entries.iter().map(|entry| entry.1).sum();
        if total > self.limit {
            entries.sort_unstable();
            for (_, bytes, path) in entries {
                if total <= self.limit / 4 * 3 {
                    break;
                }
                _ = fs::remove_file(path);
                total -= bytes;
            }
        }
        // Other processes may be using the same room.
        self.allowance.store((self.limit - total) / 4, Relaxed);
    }
}

/// The time of last use, the size and the path of each entry. It deletes abandoned files, and touches no others.
fn list(folder: &Path) -> Vec<(SystemTime, u64, PathBuf)> {
    let describe = |file: fs::DirEntry| {
        let (path, facts) = (file.path(), file.metadata().ok()?);
        let (kind, time) = (path.extension()?, facts.modified().ok()?);
        if kind == UNFINISHED && time.elapsed().is_ok_and(|age| age > ABANDONED) {
            _ = fs::remove_file(&path);
        }
        (kind == ENTRY).then_some((time, facts.len(), path))
    };
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(describe).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(number: u8) -> Digest {
        Digest::of(&[&[number]])
    }

    #[test]
    fn an_entry_under_another_name_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path().into(), 1 << 20);
        cache.put(key(1), &"one");
        fs::copy(cache.path(key(1)), cache.path(key(2))).unwrap();
        assert_eq!((cache.get::<String>(key(1)), cache.get::<String>(key(2))), (Some("one".into()), None));
    }

    #[test]
    fn it_keeps_to_its_limit_and_leaves_other_files_alone() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, other) = (Cache::new(folder.path().into(), 10_000), folder.path().join("notes.txt"));
        fs::write(&other, [0; 20_000]).unwrap();
        for number in 0..100 {
            cache.put(key(number), &vec![number; 1000]);
            assert!(list(folder.path()).iter().map(|entry| entry.1).sum::<u64>() <= 10_000);
        }
        assert!(other.exists() && list(folder.path()).len() >= 7);
    }
}
