# The sources that generated code names are read only if the process's user could read them.

load ../lib

@test "a JIT's source is shown to root only if the JIT's user may read it" {
	need_root
	user_setup operf
	chmod 755 "$USER_HOME"
	workload generated generated
	operf --session-dir="$SESSION" setpriv --reuid=65534 --regid=65534 --clear-groups \
		./generated moves 100 >pid
	yes SECRET | head -n 50 >script.src
	chmod 600 script.src
	opannotate --session-dir="$SESSION" -s >shown 2>err
	opreport --session-dir="$SESSION" --format=html >>shown
	run -1 grep -c SECRET shown
	grep 'script.src is not read' err
	chown 65534 script.src
	opannotate --session-dir="$SESSION" -s | grep -c SECRET
}
