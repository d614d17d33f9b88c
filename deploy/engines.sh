#!/bin/sh
# Runs real Kafka (KRaft) and Flink on this machine, from Maven Central's jars. It needs Java 17 and Maven.
#   engines.sh fetch             download the jars, which the other commands do too
#   engines.sh kafka DIR PORT    a one-node broker on loopback, at PORT and PORT+1, with its data in DIR
#   engines.sh flink FILE        a one-process Flink that runs the SQL in FILE
set -eu
here=$(cd "$(dirname "$0")" && pwd)
kafka=3.9.1
flink=2.0.0
jars="${XDG_CACHE_HOME:-$HOME/.cache}/whet-engines/kafka-$kafka-flink-$flink"

# fetch NAME GROUP:ARTIFACT:VERSION... copies the artifacts, with what they depend on, to $jars/NAME.
fetch() {
	dir="$jars/$1"
	shift
	[ -e "$dir/.fetched" ] && return
	mkdir -p "$dir"
	{
		echo '<project><modelVersion>4.0.0</modelVersion><groupId>whet</groupId><artifactId>engines</artifactId><version>1</version><dependencies>'
		printf '%s\n' "$@" | sed -E 's|(.*):(.*):(.*)|<dependency><groupId>\1</groupId><artifactId>\2</artifactId><version>\3</version></dependency>|'
		echo '</dependencies></project>'
	} >"$dir/pom.xml"
	mvn -B -q -f "$dir/pom.xml" org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies -DoutputDirectory="$dir" -DincludeScope=runtime >&2
	touch "$dir/.fetched"
}

fetch_kafka() { fetch kafka "org.apache.kafka:kafka_2.13:$kafka" org.slf4j:slf4j-simple:1.7.36; }

fetch_flink() {
	fetch flink org.apache.flink:flink-sql-connector-kafka:4.0.1-2.0 org.slf4j:slf4j-simple:1.7.36 \
		"org.apache.flink:flink-clients:$flink" "org.apache.flink:flink-json:$flink" "org.apache.flink:flink-connector-base:$flink" \
		"org.apache.flink:flink-table-api-java-bridge:$flink" "org.apache.flink:flink-table-planner-loader:$flink" \
		"org.apache.flink:flink-table-runtime:$flink" "org.apache.flink:flink-connector-files:$flink"
}

# The quick compiler alone starts much sooner, which is what a trial on one machine wants.
jvm="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dorg.slf4j.simpleLogger.defaultLogLevel=warn"

case "${1:-} $#" in
"fetch 1")
	fetch_kafka
	fetch_flink
	;;
"kafka 3")
	fetch_kafka
	mkdir -p "$2"
	cat >"$2/server.properties" <<-END
		process.roles=broker,controller
		node.id=1
		controller.quorum.voters=1@127.0.0.1:$(($3 + 1))
		listeners=PLAINTEXT://127.0.0.1:$3,CONTROLLER://127.0.0.1:$(($3 + 1))
		controller.listener.names=CONTROLLER
		log.dirs=$2/data
		offsets.topic.replication.factor=1
		offsets.topic.num.partitions=2
		group.initial.rebalance.delay.ms=0
		auto.create.topics.enable=false
	END
	[ -e "$2/data/meta.properties" ] ||
		java $jvm -cp "$jars/kafka/*" kafka.tools.StorageTool format -t d2hldC1sb2NhbC1rYWZrYQ -c "$2/server.properties"
	echo "Kafka is starting on 127.0.0.1:$3. Next: whet fleet topics --brokers 127.0.0.1:$3" >&2
	exec java $jvm -Xmx768m -cp "$jars/kafka/*" kafka.Kafka "$2/server.properties"
	;;
"flink 2")
	fetch_flink
	[ -e "$jars/flink/RunSql.class" ] && [ ! "$here/RunSql.java" -nt "$jars/flink/RunSql.class" ] ||
		javac -cp "$jars/flink/*" -d "$jars/flink" "$here/RunSql.java"
	exec java $jvm -Xmx1g --add-opens=java.base/java.util=ALL-UNNAMED --add-opens=java.base/java.lang=ALL-UNNAMED -cp "$jars/flink:$jars/flink/*" RunSql "$2"
	;;
*)
	sed -n '2,5s/^# \{0,1\}//p' "$0" >&2
	exit 2
	;;
esac
