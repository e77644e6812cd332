from sedlib.audio.finding import name_files


def test_files_are_named_within_their_folders_and_never_alike(tmp_path):
    for name in ("x/a.wav", "x/deep/b.MP3", "x/notes.txt", "x/._a.wav", "y/a.wav"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list(name_files([tmp_path / "x", tmp_path / "x/a.wav"])) == ["a.wav", "deep/b.MP3"]
    assert list(name_files([tmp_path / "x", tmp_path / "y"])) == ["x/a.wav", "x/deep/b.MP3", "y/a.wav"]
    (tmp_path / "y/linked").symlink_to(tmp_path / "x/deep")
    (tmp_path / "y/loop").symlink_to(tmp_path / "y")
    assert list(name_files([tmp_path / "y"])) == ["a.wav", "linked/b.MP3"]
