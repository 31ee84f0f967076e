"""Programs that never use a GPU give the same output with and without memweir."""

import json

import pytest

GIT = """
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
export GIT_AUTHOR_DATE='2020-01-01T00:00Z' GIT_COMMITTER_DATE='2020-01-01T00:00Z'
git -c init.defaultBranch=main init -q
git config user.name test
git config user.email test@example.invalid
for n in $(seq 20); do
    seq "$n" "$n" 20000 >numbers
    git add numbers
    git commit -qm "Count by $n"
done
git gc -q --aggressive
git fsck
git log --stat
git blame numbers
"""

GCC = """
cat >main.c <<'EOF'
#include <stdio.h>
#include <stdlib.h>
int main(void)
{
    for (int i = 1; i < 100; i++) {
        char *text = malloc(100 * i);
        sprintf(text, "%d", i * i);
        puts(text);
        free(text);
    }
}
EOF
gcc -O2 -S -o - main.c
gcc -O2 -o main main.c
cksum main
./main
"""

BASH = """
declare -A squares
for ((n = 0; n < 5000; n++)); do squares[key$n]=$((n * n)); text+="$n,"; done
printf '%s\\n' "${squares[@]}" | sort -n | tail -n 100
while read -r line; do (echo "${line//1/one}") & wait; done < <(seq 50)
echo "${#text} $(echo "$text" | cksum)"
"""


@pytest.mark.parametrize("script", [GIT, GCC, BASH], ids=["git", "gcc", "bash"])
def test_a_tool_gives_the_same_output(clients, tmp_path_factory, script):
    plain, tuned = (
        clients.run(["bash", "-ec", script], memweir=memweir, cwd=tmp_path_factory.mktemp("tool"))
        for memweir in (False, True)
    )

    assert len(plain.stdout.splitlines()) > 100
    assert (tuned.stdout, tuned.stderr) == (plain.stdout, plain.stderr)


def test_the_compared_runs_differ_in_having_memweir_loaded(clients):
    command = ["bash", "-c", "cat /proc/self/maps; :"]

    assert "libmemweir.so" in clients.run(command, memweir=True).stdout
    assert "libmemweir.so" not in clients.run(command, memweir=False).stdout


def test_pytorch_trains_on_the_cpu_to_the_same_losses(clients):
    plain, tuned = (clients.python("torch_train.py", "cpu", memweir=m) for m in (False, True))
    losses = json.loads(plain.stdout)["losses"]

    assert losses[-1] < losses[0]
    assert (tuned.stdout, tuned.stderr) == (plain.stdout, plain.stderr)


def test_opencv_and_torchvision_give_the_same_image(clients):
    plain, tuned = (clients.python("images.py", memweir=m) for m in (False, True))

    assert plain.stdout.startswith("(3, 240, 320) ")
    assert (tuned.stdout, tuned.stderr) == (plain.stdout, plain.stderr)
