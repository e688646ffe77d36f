from itemstream.serve.state_folder import StateFolder


def test_a_dead_process_s_scratch_files_go_and_a_live_one_s_stay(tmp_path):
    dead = tmp_path / "itemsets" / "scratch-dead"
    dead.mkdir(parents=True)
    (dead / "history").touch()
    first = StateFolder(tmp_path, "itemsets")
    second = StateFolder(tmp_path, "itemsets")
    assert (dead.exists(), first.scratch.exists(), second.scratch.exists()) == (False, True, True)

    first.close()
    second.close()
    assert not list((tmp_path / "itemsets").iterdir())


def test_an_earlier_releases_checkpoints_go(tmp_path):
    (tmp_path / "itemsets" / "view-week").mkdir(parents=True)
    for name in "0.checkpoint", "view-week/0.checkpoint":
        (tmp_path / "itemsets" / name).touch()
    StateFolder(tmp_path, "itemsets").close()
    assert not list((tmp_path / "itemsets").iterdir())


def test_a_folder_that_cannot_be_made_is_no_error(tmp_path):
    (tmp_path / "file").touch()
    folder = StateFolder(tmp_path / "file", "itemsets")
    assert not folder.scratch.exists()
    folder.close()
