"""The `file` provisioner."""

import filecmp
import os

import pytest

from acceptance.ssh.fixture import SshFixture, upload_file


def test_files_and_content(ssh: SshFixture) -> None:
    (ssh.project.path / "large").write_bytes(os.urandom(12 << 20))
    ssh.assert_succeeds(
        upload_file(ssh.project.path / "copy", source="large"),
        upload_file("é", content="ü\n"),
        upload_file("empty", content=""),
    )
    assert filecmp.cmp(ssh.project.path / "copy", ssh.project.path / "large", shallow=False)
    assert [(ssh.host.home / name).read_text() for name in ("é", "empty")] == ["ü\n", ""]


def test_directories(ssh: SshFixture) -> None:
    for directory in ("source/sub", "source/empty", "whole", "contents"):
        (ssh.project.path / directory).mkdir(parents=True)
    (ssh.project.path / "source/sub/a b").write_text("x")
    (ssh.project.path / "source/link").symlink_to("sub")
    ssh.assert_succeeds(
        upload_file(ssh.project.path / "whole", source="source"),
        upload_file(ssh.project.path / "contents", source="source/"),
    )
    for copy in (ssh.project.path / "whole/source", ssh.project.path / "contents"):
        entries = sorted(str(path.relative_to(copy)) for path in copy.rglob("*"))
        assert entries == ["empty", "link", "link/a b", "sub", "sub/a b"]


def test_destinations_are_quoted(ssh: SshFixture) -> None:
    directory = ssh.project.path / "it's $(touch x); *"
    directory.mkdir()
    ssh.assert_succeeds(upload_file(directory / "a `b`", content="x"))
    assert (directory / "a `b`").exists()
    assert not (ssh.host.home / "x").exists()


def test_upload_errors(ssh: SshFixture) -> None:
    for provisioner in (
        upload_file(ssh.project.path, content="x"),
        upload_file(ssh.project.path / "x", source="absent"),
    ):
        output = ssh.assert_fails(provisioner)
        assert "file provisioner error" in output


@pytest.mark.terrane_only
def test_a_missing_directory_does_not_become_a_file(ssh: SshFixture) -> None:
    output = ssh.assert_fails(upload_file(ssh.project.path / "absent/file", content="x"))
    assert "absent" in output
    assert not (ssh.project.path / "absent").exists()
