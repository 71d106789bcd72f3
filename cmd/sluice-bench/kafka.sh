#!/usr/bin/env bash
# Runs Apache Kafka, Sluice's peer for speed and its oracle for behaviour.
set -euo pipefail

readonly version=4.4.0
readonly cache=${XDG_CACHE_HOME:-$HOME/.cache}/sluice/kafka-$version

usage() {
	cat <<END
Runs Apache Kafka $version. Needs Java 17 or later, and Maven for the first download.

  kafka.sh serve --data-dir DIR [--port 9092] [--controller-port 9093] [--set KEY=VALUE]...
      Run one broker on 127.0.0.1 with a 1 GiB heap. The script's process becomes the broker.
  kafka.sh tool NAME [ARGUMENT]...
      Run console-producer, console-consumer, topics, configs, consumer-groups, get-offsets,
      delete-records, producer-perf-test or consumer-perf-test.
  kafka.sh fetch
      Only download the jars, to $cache.
END
}

misused() {
	echo "kafka.sh: $1 (see 'kafka.sh --help')" >&2
	exit 2
}

fail() {
	echo "kafka.sh: $1" >&2
	exit 1
}

dependency() {
	echo "<dependency><groupId>$1</groupId><artifactId>$2</artifactId><version>$3</version></dependency>"
}

# The jars appear under their final name only when all of them are there.
fetch() {
	command -v java >/dev/null || fail "java is not on PATH: install Java 17 or later"
	[[ -d $cache/jars ]] && return
	command -v mvn >/dev/null || fail "mvn is not on PATH: install Maven, which downloads Kafka"
	echo "kafka.sh: downloading Apache Kafka $version to $cache" >&2
	mkdir -p "$cache"
	local work
	work=$(mktemp -d "$cache/download.XXXXXX")
	cat >"$work/pom.xml" <<END
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>sluice</groupId><artifactId>kafka</artifactId><version>$version</version>
  <dependencies>
    $(dependency org.apache.kafka kafka_2.13 $version)
    $(dependency org.apache.kafka kafka-tools $version)
    $(dependency org.slf4j slf4j-simple 1.7.36)
  </dependencies>
</project>
END
	mvn --batch-mode --quiet --file "$work/pom.xml" -DoutputDirectory="$work/jars" \
		org.apache.maven.plugins:maven-dependency-plugin:2.8:copy-dependencies >&2 </dev/null ||
		{ rm -r "$work" && fail "Maven could not download Kafka $version"; }
	mv "$work/jars" "$cache/" || [[ -d $cache/jars ]]
	rm -r "$work"
}

readonly java_options=(-cp "$cache/jars/*" -Djava.awt.headless=true -Dorg.slf4j.simpleLogger.defaultLogLevel=warn)

# Kafka's defaults, except where one node needs otherwise and where they would slow it down.
properties() {
	cat <<END
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:$controller_port
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://127.0.0.1:$controller_port
advertised.listeners=PLAINTEXT://127.0.0.1:$port
log.dirs=$directory/log
offsets.topic.replication.factor=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
group.initial.rebalance.delay.ms=0
# Let the kernel size socket buffers. Kafka's fixed 100 KiB caps a connection's rate.
socket.send.buffer.bytes=-1
socket.receive.buffer.bytes=-1
# A benchmark deletes its topics, and needs the space back before the next run.
log.segment.delete.delay.ms=1000
log.initial.task.delay.ms=1000
END
	printf '%s\n' ${settings[@]+"${settings[@]}"}
}

serve() {
	local directory='' port=9092 controller_port=9093 settings=()
	while (($#)); do
		case $1 in
		--data-dir) directory=${2-} ;;
		--port) port=${2-} ;;
		--controller-port) controller_port=${2-} ;;
		--set) settings+=("${2-}") ;;
		*) misused "unknown flag $1" ;;
		esac
		(($# >= 2)) || misused "$1 needs a value"
		shift 2
	done
	[[ -n $directory ]] || misused "missing --data-dir"
	[[ $port =~ ^[0-9]+$ && $controller_port =~ ^[0-9]+$ ]] || misused "a port is a number"
	fetch
	mkdir -p "$directory"
	directory=$(cd "$directory" && pwd)
	properties >"$directory/server.properties"
	if [[ ! -f $directory/log/meta.properties ]]; then
		java "${java_options[@]}" -XX:TieredStopAtLevel=1 kafka.tools.StorageTool format \
			--cluster-id c2x1aWNlLWJlbmNobWFyaw --config "$directory/server.properties" >&2
	fi
	# The collector's settings are those of Kafka's own start script.
	exec java "${java_options[@]}" -Xms1g -Xmx1g -server -XX:+UseG1GC -XX:MaxGCPauseMillis=20 \
		-XX:InitiatingHeapOccupancyPercent=35 -XX:+ExplicitGCInvokesConcurrent -XX:MaxInlineLevel=15 \
		kafka.Kafka "$directory/server.properties"
}

tool() {
	local class
	case ${1-} in
	console-producer) class=org.apache.kafka.tools.ConsoleProducer ;;
	console-consumer) class=org.apache.kafka.tools.consumer.ConsoleConsumer ;;
	topics) class=org.apache.kafka.tools.TopicCommand ;;
	configs) class=org.apache.kafka.tools.ConfigCommand ;;
	consumer-groups) class=org.apache.kafka.tools.consumer.group.ConsumerGroupCommand ;;
	get-offsets) class=org.apache.kafka.tools.GetOffsetShell ;;
	delete-records) class=org.apache.kafka.tools.DeleteRecordsCommand ;;
	producer-perf-test) class=org.apache.kafka.tools.ProducerPerformance ;;
	consumer-perf-test) class=org.apache.kafka.tools.ConsumerPerformance ;;
	*) misused "unknown tool '${1-}'" ;;
	esac
	fetch
	exec java "${java_options[@]}" -Xmx512m -Dfile.encoding=UTF-8 "$class" "${@:2}"
}

case ${1-} in
serve) serve "${@:2}" ;;
tool) tool "${@:2}" ;;
fetch) fetch ;;
-h | --help | help | '') usage ;;
*) misused "unknown command '$1'" ;;
esac
