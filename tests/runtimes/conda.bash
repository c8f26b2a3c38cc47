# Programs from conda-forge, kept from run to run. Load this before HOME is changed.
# shellcheck shell=bash

export OPLENS_CONDA=${OPLENS_CONDA:-${XDG_CACHE_HOME:-$HOME/.cache}/oplens/conda}
export OPLENS_CONDA_HOME=${OPLENS_CONDA_HOME:-$HOME}

# conda_prefix NAME PACKAGE...: prints the folder that has them, or else fails and prints why.
conda_prefix() (
	local prefix=$OPLENS_CONDA/$1
	mkdir -p "$OPLENS_CONDA"
	exec 9>"$prefix.lock"
	flock 9
	if [ ! -e "$prefix.done" ]; then
		command -v micromamba >/dev/null || { echo "micromamba is not installed"; exit 1; }
		rm -rf "$prefix"
		HOME=$OPLENS_CONDA_HOME micromamba create -q -y -p "$prefix" -c conda-forge "${@:2}" \
			>"$prefix.log" 2>&1 ||
			{ echo "conda-forge gave no ${*:2} for this machine; see $prefix.log"; exit 1; }
		touch "$prefix.done"
	fi
	echo "$prefix"
)
