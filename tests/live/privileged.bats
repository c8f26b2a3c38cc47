# Commands whose exec changes their privileges, which the kernel then stops following.

load ../lib

# A copy of true that is set-user-ID to root, and that only the test's user can reach.
privileged_setup() {
	[ "$(id -u)" = 0 ] || skip "only root can make a program that is another user's"
	user_setup "$@"
	[[ $(findmnt -no OPTIONS -T .) != *nosuid* ]] || skip "/tmp is mounted nosuid"
	grep -q '^NoNewPrivs:.0' /proc/self/status || skip "no exec may gain privileges here"
	install -m 4755 /bin/true privileged
	install -m 755 /bin/true plain
}

@test "operf and ocount say why a set-user-ID command is not measured" {
	privileged_setup operf ocount
	for tool in operf ocount; do
		run -0 as_user $tool ./privileged
		[[ $output == *"privileged is set-user-ID"*"run as root"* ]]
		run -0 as_user $tool ./plain
		[[ $output != *set-user-ID* ]]
	done
	run -0 ocount ./privileged
	[[ $output != *set-user-ID* ]]
}
