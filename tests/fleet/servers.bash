# ClickHouse servers for tests and benchmarks, on loopback and as whoever runs them. Two make the
# cluster "pair" as shards, and "twins" as replicas.
# CLICKHOUSE_SERVER names another build of the server.
# shellcheck shell=bash

: "${CLICKHOUSE_SERVER:=$(PATH=$PATH:/usr/sbin command -v clickhouse-server || true)}"
ZOOKEEPER_JAR=/usr/share/java/zookeeper.jar

# free_ports COUNT: below the range that outgoing connections take theirs from.
free_ports() {
	local port count=0
	for ((port = 20000 + RANDOM % 1000 * 10; count < $1; port++)); do
		grep -qsi "^ *[0-9]*: [0-9a-f]*:$(printf %04x $port) " /proc/net/tcp{,6} && continue
		echo $port
		count=$((count + 1))
	done
}

# cluster_xml NAME SHARD...: each shard is the ports of its replicas.
cluster_xml() {
	local shard port
	echo "<$1>"
	for shard in "${@:2}"; do
		echo '<shard><internal_replication>true</internal_replication>'
		for port in $shard; do echo "<replica><host>127.0.0.1</host><port>$port</port></replica>"; done
		echo '</shard>'
	done
	echo "</$1>"
}

# shard_configure FOLDER HTTP_PORT PORT CLUSTERS [MORE_XML]
shard_configure() {
	local user='<networks><ip>127.0.0.1</ip></networks><quota>default</quota>'
	mkdir -p "$1"
	echo "http://127.0.0.1:$2" >"$1/url"
	cat >"$1/config.xml" <<-END
		<yandex>
		<logger><level>warning</level><console>1</console></logger>
		<listen_host>127.0.0.1</listen_host><http_port>$2</http_port><tcp_port>$3</tcp_port>
		<path>$1/data/</path><mark_cache_size>268435456</mark_cache_size>
		<remote_servers>$4</remote_servers>${5:-}
		<users_config>config.xml</users_config><quotas><default/></quotas>
		<profiles><default/><reader><readonly>1</readonly></reader></profiles>
		<users>
		<default><password/><profile>default</profile>$user</default>
		<reader><password>open:sesame</password><profile>reader</profile>$user</reader>
		</users>
		</yandex>
	END
}

# sql URL STATEMENT
sql() {
	curl -sS --fail-with-body --noproxy '*' --data-binary "$2" "$1"
}

shard_start() {
	local deadline=$((SECONDS + 60))
	(cd "$1" && exec "$CLICKHOUSE_SERVER" --config-file="$1/config.xml") >>"$1/log" 2>&1 3>&- &
	echo $! >"$1/pid"
	disown
	until sql "$(<"$1/url")" 'SELECT 1' >/dev/null 2>&1; do
		[ $SECONDS -lt $deadline ] || { cat "$1/log" >&2; return 1; }
		sleep 0.05
	done
}

shard_kill() {
	local pid
	[ -e "$1/pid" ] || return 0
	pid=$(<"$1/pid")
	rm "$1/pid"
	kill -KILL "$pid" 2>/dev/null || true
	while grep -qs '^State:.[^ZX]' "/proc/$pid"/task/*/status; do sleep 0.02; done
}

# cluster_start FOLDER: sets SHARD1 and SHARD2 to their folders, and URL1 and URL2.
cluster_start() {
	local ports clusters
	mapfile -t ports < <(free_ports 4)
	export SHARD1=$1/shard1 SHARD2=$1/shard2
	export URL1=http://127.0.0.1:${ports[0]} URL2=http://127.0.0.1:${ports[1]}
	clusters=$(cluster_xml pair "${ports[2]}" "${ports[3]}" && cluster_xml twins "${ports[2]} ${ports[3]}")
	shard_configure "$SHARD1" "${ports[0]}" "${ports[2]}" "$clusters"
	shard_configure "$SHARD2" "${ports[1]}" "${ports[3]}" "$clusters"
	shard_start "$SHARD1" && shard_start "$SHARD2"
}

cluster_stop() {
	if [ -n "${SHARD1:-}" ]; then shard_kill "$SHARD1" && shard_kill "$SHARD2"; fi
}

# zookeeper_start FOLDER PORT: shard_kill ends it.
zookeeper_start() {
	local deadline=$((SECONDS + 60))
	mkdir -p "$1"
	printf '%s\n' "dataDir=$1" "clientPort=$2" clientPortAddress=127.0.0.1 tickTime=500 \
		admin.enableServer=false forceSync=no preAllocSize=1024 >"$1/zoo.cfg"
	java -Xmx96m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData -cp "$ZOOKEEPER_JAR" \
		org.apache.zookeeper.server.ZooKeeperServerMain "$1/zoo.cfg" >"$1/log" 2>&1 3>&- &
	echo $! >"$1/pid"
	disown
	# A connection that comes while it starts may be neither answered nor closed.
	until (exec 4<>"/dev/tcp/127.0.0.1/$2" && echo srvr >&4 && timeout 1 grep -q '^Mode: ' <&4) 2>/dev/null; do
		[ $SECONDS -lt $deadline ] || { cat "$1/log" >&2; return 1; }
		sleep 0.1
	done
}
