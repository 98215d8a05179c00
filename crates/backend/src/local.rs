//! The `local` backend: a file that is replaced atomically, with a lock that is compatible with Terraform and OpenTofu.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use terrane_diagnostics::Diagnostic;
use terrane_encryption::Cipher;
use terrane_schema::{Attribute, Block};
use terrane_sys::files::{self, FileId, add_path_context, append_suffix, ignore_not_found};
use terrane_value::{Type, Value};

use crate::{Backup, DEFAULT_WORKSPACE, LockInfo, Options, Store, StoreError, check_workspace_name, get_argument};

const STATE_FILE: &str = "terraform.tfstate";

/// How many times to reopen a file that was replaced between opening and using it.
const MAX_REOPENS: usize = 100;

pub fn schema() -> Block {
    Block::of_attributes(["path", "workspace_dir"].map(|name| (name, Attribute::optional(Type::String))))
}

pub struct Local {
    workspace: String,
    workspace_dir: PathBuf,
    input: PathBuf,
    output: PathBuf,
    /// Taken by the first write.
    backup: Option<PathBuf>,
    backup_cipher: Option<Cipher>,
    /// `output`, for as long as it is locked.
    locked: Option<File>,
}

/// The contents of `.<state>.lock.info`.
#[derive(Serialize, Deserialize)]
struct LockInfoFile {
    #[serde(flatten)]
    holder: LockInfo,
    /// There was no state, and the empty file exists only to be locked.
    #[serde(default, rename = "Placeholder")]
    placeholder: bool,
}

impl Local {
    pub fn new(config: &Value, options: &Options) -> Result<Local, Diagnostic> {
        let path = |name: &str, default: &str| match get_argument(config, name).and_then(Value::as_str) {
            Some("") => Err(Diagnostic::error(match name {
                "path" => "Invalid local state file path",
                _ => "Invalid local workspace directory path",
            })
            .detail(format!("The argument \"{name}\" is empty. Leave it out to use `{default}`."))),
            path => Ok(PathBuf::from(path.unwrap_or(default))),
        };
        let workspace_dir = path("workspace_dir", "terraform.tfstate.d")?;
        let input = match (&options.state, path("path", STATE_FILE)?) {
            (Some(path), _) => path.clone(),
            (None, path) if options.workspace == DEFAULT_WORKSPACE => path,
            (None, _) => workspace_dir.join(&options.workspace).join(STATE_FILE),
        };
        let output = options.state_out.clone().unwrap_or_else(|| input.clone());
        let backup = match &options.backup {
            Backup::Default => Some(append_suffix(&output, ".backup")),
            Backup::Timestamped => {
                Some(append_suffix(&output, &format!(".{}.backup", jiff::Timestamp::now().as_second())))
            }
            Backup::Path(path) => Some(path.clone()),
            Backup::None => None,
        };
        let workspace = options.workspace.clone();
        Ok(Local { workspace, workspace_dir, input, output, backup, backup_cipher: None, locked: None })
    }

    fn get_workspace_directory(&self, workspace: &str) -> Result<PathBuf, StoreError> {
        check_workspace_name(workspace).map_err(|error| StoreError::Failed(error.detail.clone()))?;
        Ok(self.workspace_dir.join(workspace))
    }

    fn back_up(&self, backup: &Path) -> io::Result<()> {
        // Writing the backup there would replace a state, and with it the locked file.
        if [&self.output, &self.input].into_iter().any(|state| files::is_same_file(state, backup)) {
            return Ok(());
        }
        let has_state = |path: &&PathBuf| std::fs::metadata(path).is_ok_and(|file| file.len() > 0);
        let Some(source) = [&self.output, &self.input].into_iter().find(has_state) else { return Ok(()) };
        if let Some(cipher) = &self.backup_cipher {
            return files::write_private(backup, &cipher.renew(fs_err::read(source)?).map_err(io::Error::other)?);
        }
        files::replace_atomically(backup, |mut file| io::copy(&mut File::open(source)?, &mut file).map(drop)).map(drop)
    }

    /// The new file is locked before the rename, so that the state is never unlocked in between.
    fn replace(&mut self, state: &[u8]) -> io::Result<()> {
        let new = files::replace_atomically(&self.output, |mut file| {
            if self.locked.is_some() && file.metadata()?.is_file() && !files::try_lock(file)? {
                return Err(ErrorKind::WouldBlock.into());
            }
            file.write_all(state)
        })?;
        if let Some(locked) = &mut self.locked {
            invalidate_replaced_file(&std::mem::replace(locked, new));
            // From now on, an empty state file is corrupt rather than a placeholder.
            if let Some(lock_file) = read_lock_info(&self.output).filter(|lock_file| lock_file.placeholder) {
                let _ = write_lock_info(&self.output, &LockInfoFile { placeholder: false, ..lock_file });
            }
        }
        Ok(())
    }

    /// A file that is a mount point of its own, as in `docker run -v`, can only be rewritten.
    fn overwrite_in_place(&self, state: &[u8]) -> io::Result<()> {
        let file = fs_err::File::options().write(true).open(&self.output)?;
        files::write_all_at(file.file(), state, 0)?;
        file.set_len(state.len() as u64)?;
        file.sync_all()
    }

    /// Opens or creates the file, and returns whether it was created.
    fn open_to_lock(&self) -> io::Result<(File, bool)> {
        let path = files::resolve_symlinks(&self.output);
        let mut options = files::build_open_options(files::PRIVATE_MODE);
        if let Some(file) = ignore_not_found(options.read(true).write(true).open(&path))? {
            return Ok((file, false));
        }
        std::fs::create_dir_all(files::get_parent_directory(&path))?;
        Ok((options.create(true).open(&path)?, true))
    }

    fn complete_lock(&mut self, mut file: File, was_created: bool, info: &LockInfo) -> io::Result<()> {
        let stale_lock_file = read_lock_info(&self.output);
        if stale_lock_file.is_some() {
            self.backup.iter().chain([&self.output]).for_each(|path| files::remove_temp_files(path));
        }
        let empty = file.seek(io::SeekFrom::End(0))? == 0;
        let placeholder = empty && (was_created || stale_lock_file.is_some_and(|lock_file| lock_file.placeholder));
        let lock_file =
            LockInfoFile { holder: LockInfo { path: self.output.display().to_string(), ..info.clone() }, placeholder };
        if let Err(error) = write_lock_info(&self.output, &lock_file) {
            let _ = self.remove_lock_files(placeholder);
            return Err(add_path_context(&get_lock_info_path(&self.output), error));
        }
        self.locked = Some(file);
        Ok(())
    }

    fn remove_lock_files(&self, placeholder: bool) -> io::Result<()> {
        // The lock info file is removed last, because it marks the empty file as a placeholder.
        if placeholder {
            ignore_not_found(fs_err::remove_file(files::resolve_symlinks(&self.output)))?;
        }
        ignore_not_found(fs_err::remove_file(get_lock_info_path(&self.output))).map(drop)
    }
}

fn get_lock_info_path(state: &Path) -> PathBuf {
    files::build_hidden_sibling(state, "lock.info")
}

fn read_lock_info(state: &Path) -> Option<LockInfoFile> {
    serde_json::from_slice(&std::fs::read(get_lock_info_path(state)).ok()?).ok()
}

fn write_lock_info(state: &Path, lock_file: &LockInfoFile) -> io::Result<()> {
    let mut options = files::build_open_options(files::PRIVATE_MODE);
    let mut file = options.write(true).create(true).truncate(true).open(get_lock_info_path(state))?;
    file.write_all(&serde_json::to_vec(lock_file)?)
}

fn is_placeholder(state: &Path) -> bool {
    read_lock_info(state).is_some_and(|lock_file| lock_file.placeholder)
}

/// Whether `path` still leads to `file`.
fn is_file_at_path(file: &File, path: &Path) -> io::Result<bool> {
    let file_id = FileId::from_metadata(&file.metadata()?);
    Ok(ignore_not_found(std::fs::metadata(path))?.is_some_and(|metadata| FileId::from_metadata(&metadata) == file_id))
}

/// A Terraform or OpenTofu process that is waiting for the lock has the replaced file open. It would lock that file,
/// plan from a stale state and write to an unlinked inode. Appending text makes it fail to parse the file instead.
fn invalidate_replaced_file(replaced: &File) {
    if let Ok(metadata) = replaced.metadata()
        && files::get_link_count(&metadata) == 0
    {
        let _ = files::write_all_at(
            replaced,
            b"This state file has been replaced. Run the command again.\n",
            metadata.len(),
        );
    }
}

fn build_reopen_error(path: &Path) -> StoreError {
    StoreError::Failed(format!("`{}` is replaced faster than it can be opened", path.display()))
}

impl Store for Local {
    fn location(&self) -> String {
        format!("`{}`", self.input.display())
    }

    fn identity(&self) -> String {
        let path = files::resolve_symlinks(&self.output);
        let path = std::path::absolute(&path).unwrap_or(path);
        // Relative where it can be, so that a working directory may move.
        let relative = std::env::current_dir().ok().and_then(|dir| path.strip_prefix(dir).ok());
        format!("local:{}", relative.unwrap_or(&path).display())
    }

    fn workspace(&self) -> &str {
        &self.workspace
    }

    fn read(&mut self) -> Result<Option<Vec<u8>>, StoreError> {
        for _ in 0..MAX_REOPENS {
            let Some(mut file) = ignore_not_found(fs_err::File::open(&self.input))? else { return Ok(None) };
            let mut bytes = Vec::new();
            bytes.reserve_exact(file.metadata()?.len() as usize);
            file.read_to_end(&mut bytes)?;
            let absent = bytes.is_empty() && is_placeholder(&self.input);
            if is_file_at_path(file.file(), &self.input)? {
                return Ok((!absent).then_some(bytes));
            }
        }
        Err(build_reopen_error(&self.input))
    }

    fn write(&mut self, state: &[u8]) -> Result<(), StoreError> {
        fs_err::create_dir_all(files::get_parent_directory(&self.output))?;
        if let Some(backup) = &self.backup {
            self.back_up(backup)?;
            self.backup = None;
        }
        match self.replace(state) {
            Err(error) if error.kind() == ErrorKind::ResourceBusy => Ok(self.overwrite_in_place(state)?),
            result => Ok(result?),
        }
    }

    fn lock(&mut self, info: &LockInfo) -> Result<(), StoreError> {
        for _ in 0..MAX_REOPENS {
            let (file, was_created) = self.open_to_lock().map_err(|error| add_path_context(&self.output, error))?;
            if !files::try_lock(&file)? {
                return Err(StoreError::Locked(
                    read_lock_info(&self.output).map(|lock_file| Box::new(lock_file.holder)),
                ));
            }
            if is_file_at_path(&file, &self.output)? {
                return Ok(self.complete_lock(file, was_created, info)?);
            }
        }
        Err(build_reopen_error(&self.output))
    }

    fn unlock(&mut self, _: &LockInfo) -> Result<(), StoreError> {
        let Some(file) = self.locked.take() else { return Ok(()) };
        let unused =
            file.metadata()?.len() == 0 && is_placeholder(&self.output) && is_file_at_path(&file, &self.output)?;
        self.remove_lock_files(unused)?;
        invalidate_replaced_file(&file);
        Ok(())
    }

    fn force_unlock(&mut self, _: &str) -> Result<(), StoreError> {
        Err(StoreError::Failed("the lock on a local state ends with its process, and no other can release it".into()))
    }

    fn workspaces(&mut self) -> Result<Vec<String>, StoreError> {
        let mut names = Vec::new();
        for entry in ignore_not_found(fs_err::read_dir(&self.workspace_dir))?.into_iter().flatten() {
            let entry = entry?;
            if entry.path().is_dir() && entry.file_name() != DEFAULT_WORKSPACE {
                names.push(entry.file_name().to_string_lossy().into_owned());
            }
        }
        names.sort();
        names.insert(0, DEFAULT_WORKSPACE.into());
        Ok(names)
    }

    fn create_workspace(&mut self, name: &str) -> Result<(), StoreError> {
        if name != DEFAULT_WORKSPACE {
            fs_err::create_dir_all(self.get_workspace_directory(name)?)?;
        }
        Ok(())
    }

    fn delete_workspace(&mut self, name: &str) -> Result<(), StoreError> {
        if name == DEFAULT_WORKSPACE {
            return Err(StoreError::Failed("the default workspace cannot be deleted".into()));
        }
        ignore_not_found(fs_err::remove_dir_all(self.get_workspace_directory(name)?))?;
        Ok(())
    }

    fn get_file_path(&self) -> Option<&Path> {
        Some(&self.output)
    }

    fn journal_path(&self) -> Option<PathBuf> {
        Some(files::build_hidden_sibling(&files::resolve_symlinks(&self.output), "journal"))
    }

    fn backup_path(&self) -> Option<PathBuf> {
        Some(append_suffix(&self.input, ".backup"))
    }

    fn renew_backup_with(&mut self, cipher: &Cipher) {
        self.backup_cipher = Some(cipher.clone());
    }

    fn has_separate_output(&self) -> bool {
        self.input != self.output
    }
}
