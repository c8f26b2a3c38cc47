# Bash completion for every command of oplens. Options and their values come from the command's own
# --help, so there is no list here to keep up.
# shellcheck shell=bash

# Prints each option as --help shows it: --NAME, --NAME=VALUE or --NAME[=VALUE].
_oplens_options() {
	"$1" --help 2>&1 | sed -nE 's/^ {1,6}(-., +)?(--[[:alnum:]][^ ]*).*/\2/p'
}

# _oplens_choices COMMAND OPTION: prints the list that ends its description, as in "...: a, b or c".
_oplens_choices() {
	"$1" --help 2>&1 | sed -zE 's/\n {7,}/ /g' |
		sed -nE "/^ +(-., +)?$2=/ { s/.*(: | by |=[A-Z]+ )//; s/,| or / /g; p; }"
}

_oplens_offer() {
	mapfile -t COMPREPLY < <(compgen "${@:2}" -- "$1")
}

# _oplens_value COMMAND OPTION WORD
_oplens_value() {
	local value
	value=$(_oplens_options "$1" | sed -nE "s/^$2\[?=([^]]*).*/\1/p")
	case $2=$value in
	*=*\|*) _oplens_offer "$3" -W "${value//[^[:alnum:]_-]/ }" ;;
	--format=FORMAT | --frames=* | --by=* | --demangle=* | --color=*)
		_oplens_offer "$3" -W "$(_oplens_choices "$1" "$2")"
		;;
	--group=*) _oplens_offer "$3" -g ;;
	--user=*) _oplens_offer "$3" -u ;;
	*=DIR*) compopt -o filenames 2>/dev/null; _oplens_offer "$3" -d ;;
	esac
}

_oplens() {
	local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} option=
	COMPREPLY=()
	# Bash breaks --NAME=VALUE into three words.
	if [[ $word == = ]]; then
		option=$previous word=
	elif [[ $previous == = ]]; then
		option=${COMP_WORDS[COMP_CWORD - 2]}
	fi
	if [[ $option =~ ^--[[:alnum:]-]+$ ]]; then
		_oplens_value "$1" "$option" "$word"
	elif [[ $word == -* ]]; then
		_oplens_offer "$word" -W "$(_oplens_options "$1" | sed -E 's/\[.*//; s/=.*/=/')"
		if [[ ${COMPREPLY[*]} == *= ]]; then compopt -o nospace 2>/dev/null; fi
	elif [[ ${1##*/} == opcontrol && $previous != --* ]]; then
		_oplens_offer "$word" -W "$("$1" --help 2>&1 |
			sed -nE '/^Actions/,/^$/s/^ {1,6}(-., +)?--([[:alnum:]-]+).*/\2/p')"
	fi
	return 0
}
