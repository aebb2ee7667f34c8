def test_the_shell_completes_commands_and_options(cli, monkeypatch):
    def complete(line):
        monkeypatch.setenv("_HSITUNE_COMPLETE", "complete_bash")
        monkeypatch.setenv("COMP_WORDS", line)
        monkeypatch.setenv("COMP_CWORD", str(len(line.split()) - 1))
        return cli().out.split()

    assert complete("hsitune pr") == ["predict", "promote"]
    assert complete("hsitune report --wo") == ["--workspace"]
