"""The bundled `local` pipeline through the real CLIs, inside their sandboxes."""


def test_local_from_instructions_to_land(rig):
    # Each stage's prompt quotes what the one before wrote, so the directive is handed on.
    directive = "@stub " + rig.program(
        """
        case $TREADLE_STAGE in
        plan) printf '# Greet people\\n\\n@stub shell work\\n' > "$GREMLINS_ARTIFACT_DIR/plan.md";;
        implement) echo helo > hello.txt;;
        review-code) printf 'Major: a typo\\n@stub shell work\\n' > "$GREMLINS_ARTIFACT_DIR/review-code-$MODEL.md";;
        address-code) echo hello > hello.txt && git commit -qam 'fix: the typo';;
        esac
        """
    )
    rig.config(verify="! grep -s helo hello.txt")
    rig.commit()
    flags, model = ((), "sonnet") if rig.cli == "claude" else (("--client", "codex"), "codex")
    run = rig.treadle("launch", "local", "--instructions", directive, *flags, "--wait", "--json", MODEL=model)
    assert run.step("verify")["proof"] == "checked" and run.json["usage"]["input_tokens"]
    rig.treadle("land")
    assert rig.git("log", "-2", "--format=%s").splitlines() == ["fix: the typo", "feat: Greet people"]
    assert rig.git("diff", "--name-only", "HEAD~2") == "hello.txt" and rig.read("hello.txt") == "hello\n"
    assert rig.dirt == [] and rig.processes() == []
