//! Unpacks archives from strangers. Only plain files and directories are made, so nothing can lead out of the folder.

use std::io::{self, BufReader, Read};
use std::path::{Component, Path, PathBuf};

use terrane_sys::files::build_open_options;

use crate::error::{Error, Result, failed};

pub const MAX_BYTES: u64 = 16 << 30;
const MAX_ENTRIES: usize = 500_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Zip,
    Tar,
    TarGzip,
    TarBzip2,
    TarXz,
}

const EXTENSIONS: [(&str, Format); 9] = [
    ("zip", Format::Zip),
    ("tar", Format::Tar),
    ("tar.gz", Format::TarGzip),
    ("tgz", Format::TarGzip),
    ("tar.bz2", Format::TarBzip2),
    ("tar.tbz2", Format::TarBzip2),
    ("tbz2", Format::TarBzip2),
    ("tar.xz", Format::TarXz),
    ("txz", Format::TarXz),
];

impl Format {
    pub fn of_file(name: &str) -> Option<Format> {
        let has = |extension: &str| name.strip_suffix(extension).is_some_and(|stem| stem.ends_with('.'));
        EXTENSIONS.iter().find(|(extension, _)| has(extension)).map(|(_, format)| *format)
    }
}

pub fn unpack(archive: &Path, format: Format, into: &Path) -> Result<()> {
    let file = BufReader::with_capacity(1 << 16, fs_err::File::open(archive)?);
    fs_err::create_dir_all(into)?;
    let mut folder = Folder { root: into, bytes_left: MAX_BYTES, entries: 0 };
    match format {
        Format::Zip => unzip(file, &mut folder),
        Format::Tar => untar(file, &mut folder),
        Format::TarGzip => untar(flate2::bufread::MultiGzDecoder::new(file), &mut folder),
        Format::TarBzip2 => untar(bzip2::bufread::MultiBzDecoder::new(file), &mut folder),
        Format::TarXz => untar(lzma_rust2::XzReader::new(file, true), &mut folder),
    }
}

fn unzip(file: impl Read + io::Seek, folder: &mut Folder) -> Result<()> {
    let unreadable = |error| Error::wrap("the download is not a readable zip archive", error);
    let mut archive = zip::ZipArchive::new(file).map_err(unreadable)?;
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(unreadable)?;
        let path = folder.admit(Path::new(&*entry.name().map_err(unreadable)?))?;
        folder.write(&path, entry.is_dir(), entry.unix_mode().unwrap_or(0), entry)?;
    }
    Ok(())
}

fn untar(stream: impl Read, folder: &mut Folder) -> Result<()> {
    let unreadable = |error| Error::wrap("the download is not a readable tar archive", error);
    for entry in tar::Archive::new(stream).entries().map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let kind = entry.header().entry_type();
        let path = folder.admit(&entry.path()?)?;
        if !kind.is_pax_global_extensions() {
            // A link becomes an empty file, as it does for Terraform and OpenTofu.
            folder.write(&path, kind.is_dir(), entry.header().mode().unwrap_or(0), entry)?;
        }
    }
    Ok(())
}

struct Folder<'a> {
    root: &'a Path,
    bytes_left: u64,
    entries: usize,
}

impl Folder<'_> {
    fn admit(&mut self, name: &Path) -> Result<PathBuf> {
        self.entries += 1;
        if self.entries > MAX_ENTRIES {
            return Err(failed!("the archive has more than {MAX_ENTRIES} entries"));
        }
        if name.components().any(|part| part == Component::ParentDir) {
            return Err(failed!("the archive's entry {name:?} would be written outside its folder"));
        }
        Ok(self.root.join(name.components().filter(|part| matches!(part, Component::Normal(_))).collect::<PathBuf>()))
    }

    fn write(&mut self, path: &Path, is_dir: bool, mode: u32, content: impl Read) -> Result<()> {
        if is_dir {
            return Ok(fs_err::create_dir_all(path)?);
        }
        fs_err::create_dir_all(path.parent().unwrap_or(self.root))?;
        let mode = if mode & 0o111 == 0 { 0o644 } else { 0o755 };
        let mut options = fs_err::OpenOptions::from_options(build_open_options(mode));
        let file = options.write(true).create(true).truncate(true).open(path)?;
        let mut writer = io::BufWriter::with_capacity(1 << 18, file);
        let written = io::copy(&mut content.take(self.bytes_left + 1), &mut writer)?;
        io::Write::flush(&mut writer)?;
        let too_large = || failed!("the archive unpacks to more than {} GiB", MAX_BYTES >> 30);
        self.bytes_left = self.bytes_left.checked_sub(written).ok_or_else(too_large)?;
        Ok(())
    }
}

#[cfg(test)]
pub mod tests {
    use std::io::Write;

    use super::*;

    pub fn write_zip(path: &Path, files: &[(&str, &str)]) {
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        let mut writer = zip::ZipWriter::new(fs_err::File::create(path).unwrap());
        for (name, content) in files {
            writer.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
            writer.write_all(content.as_bytes()).unwrap();
        }
        writer.finish().unwrap();
    }

    #[test]
    fn an_entry_cannot_climb_out_and_an_absolute_one_lands_inside() {
        let dir = tempfile::tempdir().unwrap();
        let (archive, into, outside) = (dir.path().join("a.zip"), dir.path().join("into"), dir.path().join("outside"));
        write_zip(&archive, &[(outside.to_str().unwrap(), "x"), ("a/../../outside", "x")]);
        let error = unpack(&archive, Format::Zip, &into).unwrap_err();
        assert!(error.to_string().contains("outside its folder"), "{error}");
        assert!(!outside.exists());
        assert!(into.join(outside.strip_prefix("/").unwrap()).is_file());
    }

    #[test]
    fn nothing_is_written_through_a_link() {
        let dir = tempfile::tempdir().unwrap();
        let archive = dir.path().join("a.tar");
        let mut builder = tar::Builder::new(fs_err::File::create(&archive).unwrap());
        let mut header = tar::Header::new_gnu();
        header.set_size(0);
        header.set_entry_type(tar::EntryType::Symlink);
        builder.append_link(&mut header, "up", dir.path()).unwrap();
        header.set_entry_type(tar::EntryType::Regular);
        builder.append_data(&mut header, "up/outside", io::empty()).unwrap();
        builder.finish().unwrap();
        assert!(unpack(&archive, Format::Tar, &dir.path().join("into")).is_err());
        assert!(!dir.path().join("outside").exists());
    }
}
