"""The native shell and real bash, given the same files, print the same and leave the same files."""

import os
import subprocess
import sys

import pytest
from runtime.shell.interpreter_support import contents
from runtime.shell.interpreter_support import host as host
from runtime.shell.interpreter_support import run as run

FILES = {
    "notes.txt": b"alpha one\nbeta two\ngamma three\nalpha four\n",
    "people.csv": b"name,age\nann,31\nbob,25\ncy,40\n",
    "src/main.py": b"import os\n# TODO tidy\nprint(1)\n",
    "src/lib/util.py": b"def f():\n    pass  # TODO\n",
    "with space.txt": "héllo wörld\n".encode(),
    ".hidden": b"",
    "bytes.bin": bytes(range(256)) * 20,
    "env.sh": b'#!/usr/bin/env bash\necho "env $1"\n',
    "plain.sh": b"#!/bin/sh\necho plain; exit 3\n",
}
LINKS = {"file-link": "notes.txt", "dir-link": "src", "dangling": "nowhere"}

PORTABLE = r"""
echo hi; printf '%s-%03d\n' a 7
cat notes.txt 'with space.txt'
head -n 2 notes.txt; tail -n 1 notes.txt; tail -n +3 notes.txt
grep -n alpha notes.txt; grep -c a notes.txt; grep -q nothing notes.txt
grep -rn TODO src | sort
sed -n '2,3p' notes.txt; sed 's/alpha/A/g' notes.txt
awk -F, 'NR > 1 { sum += $2 } END { print sum }' people.csv
cut -d' ' -f1 notes.txt | sort | uniq | tr a-z A-Z
sort -t, -k2 -n -r people.csv
find . -name '*.py' | sort; find . -type l | sort; find . -type d | sort
find src -type f -exec cat {} + | sort
find src -name '*.py' | sort | xargs grep -l TODO
for f in *.txt src/*; do echo "$f"; done
x=a/b.tar.gz; echo "${x##*/}" "${x%%.*}" "${#x}" $((2 ** 10)) {1..3}
a=(x y z); echo "${a[1]}" "${#a[@]}"; case $a in x) echo yes;; esac
f() { local n=$1; return $n; }; f 4; echo $?
set -euo pipefail; false | true; echo unreachable
trap 'echo bye' EXIT; echo hello; exit 5
echo one > out; echo two >> out; cat < out; cat nothing 2>/dev/null || echo missing
mkdir -p a/b/c && cp notes.txt a/b && mv a/b/notes.txt a/n && rmdir a/b/c
cp -R src copy; cp file-link plain-copy; cp bytes.bin copy/
diff notes.txt <(sed 's/two/2/' notes.txt)
echo piped | cat /dev/stdin; echo out > /dev/stdout; echo err > /dev/stderr; echo x | tee /dev/null out
cat /dev/null; cp /dev/null notes.txt; echo $(head -c 3000000 /dev/zero | wc -c) $(head -c 99999 /dev/urandom | wc -c)
./env.sh 1; /usr/bin/env bash env.sh 2; /bin/echo 3; /bin/sh -c 'echo 4'; ./plain.sh
cat bytes.bin
cat bytes.bin | tee one src/../two; echo more | tee -a one no/such/file; echo $?; tee empty < /dev/null
echo a | tee >(cat > substituted) > /dev/null; sleep 0.1; seq 2 | while read n; do echo $n | tee -a log; done
cat bytes.bin | cat > out; head -c 300 bytes.bin > head; tail -c 300 bytes.bin > tail; cmp out bytes.bin
printf 'a\0b\377'
[ -L file-link ] && [ -f file-link ] && [ -d dir-link ] && [ -L dangling ] && [ ! -e dangling ] && [ ! -L src ]
cat file-link dir-link/main.py; readlink dir-link; echo more >> file-link
rm file-link dangling; rm -r dir-link
ln -s ../notes.txt src/up; cat src/up; rm -rf src
rm src; echo $?; rm nothing; echo $?; rm -f nothing ''; echo $?; rm -rf .; echo $?
cd dir-link && ls && cd .. && ls dir-link dangling
ls; ls -a; ls -A src; ls -d src/*; ls -F; ls -p; ls -r
ls src notes.txt src/lib; ls -S *.txt
touch -t 202001020304 old; touch new; touch -c never; touch -r old twin; ls -t old new twin; [ new -nt old ]
seq 3; seq 2 4; seq 10 -3 -2; seq 0 0.25 1; seq -w 8 10; seq -f 'n%03g' 2
seq 200000 | tail -n 1; yes | head -n 20000 | tail -n 1; yes a b | head -n 2
seq 3 | while read n; do touch "f$n"; ls "f$n"; x=$(seq 2); rm "f$n"; sleep 0; date >/dev/null; id >/dev/null; done
while IFS=, read -r name age; do echo "$name is $age"; done < people.csv
chmod 600 notes.txt; chmod +x people.csv; ls -l notes.txt people.csv | cut -c1-10
tar cf t.tar src; mkdir x; tar xf t.tar -C x; rm t.tar
x={1..20000}; echo $x '{1..20000}' "a {1..20000}" $(echo {1..10000} {1..90000..10} | wc -w) # {1..20000}
mkdir d; ln -s ../notes.txt d; ln -sfn src dir-link; ln -s a notes.txt
basename src/main.py .py; dirname src/lib/util.py; nothing-by-this-name
echo 'echo $((x + 1))' > s; x=1; . ./s; eval "echo \$x"; sleep 0.01 & wait
"""
# The BSD tools of macOS spell or pad these differently.
GNU = r"""
wc -l notes.txt; sed -i 's/beta/B/' notes.txt; sha256sum bytes.bin; base64 bytes.bin | base64 -d | md5sum
stat -c '%n %s %a %A %F' notes.txt file-link .hidden; stat -L --printf '%s\n' file-link
touch -d '2024-02-28 10:00:00' old; stat -c '%Y %y' old; ls -ln old file-link | awk '{print $1, $5, $6, $7, $9, $11}'
date -d '2024-02-28 +2 days' +%F; date -d '2024-03-01 1 day ago' +%F; date -u -d @86400
date --date='2024-02-28 10:00:00 1 hour ago' '+%F %T'; date -r notes.txt +%Y
ls -R src; ls nothing; echo $?; ls -lh bytes.bin | awk '{print $5}'; ls --color=auto --group-directories-first src
rm -v notes.txt; rm -rf dir-link/lib; seq -s, 3; seq 3 1; seq 1 0 2
cp -r dir-link copied-link; cp -r dir-link/lib copied-lib; cp -a src archive; ln -sf people.csv file-link
"""
COMMANDS = (PORTABLE.strip() + (GNU if sys.platform == "linux" else "")).splitlines()


def populate(directory):
    for name, content in FILES.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
        (directory / name).chmod(0o755 if name.endswith(".sh") else 0o644)
    for name, target in LINKS.items():
        (directory / name).symlink_to(target)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_does_what_it_does_in_bash(command, run, host, tmp_path):
    reference = tmp_path / "real"
    populate(host.home)
    populate(reference)
    env = {"PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC"}
    real = subprocess.run(
        ["bash", "-c", command], cwd=reference, env=env, stdin=subprocess.DEVNULL, capture_output=True
    )

    outcome = run(command, host)

    assert (outcome.stopped, outcome.halt) == (None, None)
    assert (outcome.stdout, outcome.exit_code) == (real.stdout, real.returncode), outcome.stderr
    assert bool(outcome.stderr) == bool(real.stderr), outcome.stderr
    assert contents(host.home) == contents(reference)
