"""Settings as people type them, as flags and as variables of the bare library."""

import pytest

CAN_BE_OFF = ["host", "arena", "cache", "reserve", "limit", "oom-wait", "spill", "torch"]
CAN_BE_OFF += ["stats", "record", "stacks"]


@pytest.fixture(params=["flag", "variable"])
def with_settings(request, run, paths, preload, tmp_path):
    def with_settings(settings):
        env = {"HOME": tmp_path / "home", "USER": "ann"}
        command = ["/bin/true"]
        if request.param == "flag":
            command[:0] = [paths.launcher, *(f"--{name}={settings[name]}" for name in settings)]
        else:
            env["LD_PRELOAD"] = preload(paths.library)
            for name, value in settings.items():
                env["MEMWEIR_" + name.upper().replace("-", "_")] = value
        return run(*command, env=env, cwd=tmp_path, status=None).stderr

    return with_settings


@pytest.mark.parametrize("word", ["off", "None", "0", "false", " no\r\n"])
def test_every_word_for_off(with_settings, tmp_path, word):
    assert with_settings(dict.fromkeys(CAN_BE_OFF, word)) == ""
    assert not list(tmp_path.iterdir())


def test_units_of_kubernetes_and_stray_blanks(with_settings):
    settings = {"limit": "8Gi ", "cache": "\t512Mi", "spill": "5 % ", "arena": " packed "}
    assert with_settings(settings | {"oom-wait": "2s ", "host": "on"}) == ""


@pytest.mark.parametrize("folder", ["~/runs", " ~/runs ", "~ann/runs"])
def test_a_tilde_is_the_home_folder(with_settings, memweir, tmp_path, folder):
    assert with_settings({"record": folder}) == ""
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
    memweir("report", "--output=~/report.txt", "~/runs", env={"HOME": tmp_path / "home"})
    assert (tmp_path / "home/report.txt").exists()


def test_the_tilde_of_another_user_is_refused(with_settings, tmp_path):
    assert "leading ~" in with_settings({"record": "~bob/runs"})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["cache", "reserve", "limit", "spill"])
def test_one_warning_for_a_size_without_its_unit(with_settings, name):
    assert with_settings({name: "8192"}).count("means 8192 bytes") == 1
    assert with_settings({name: "8192B"}) + with_settings({name: "1073741824"}) == ""
