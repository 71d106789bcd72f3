package main

import "time"

// trial is brokers that are measured in turn, and the rows of the table that come of it.
type trial struct {
	name, title string
	// flags are those of the workload, to which a variant may add.
	flags    string
	variants []variant
	rows     []row
}

// variant is an entrant before its workload is made. Kafka and the floor are known by their names.
type variant struct {
	name, flags string
	sluice      sluice
	// tiered means that it uses the tier that the command is given.
	tiered bool
}

// row shows a figure of one variant, beside that of another unless that is empty.
type row struct {
	figure      figureName
	of, against string
	goals       []goal
}

var (
	ours     = variant{name: sluiceName}
	profiled = variant{name: sluiceName, sluice: sluice{profile: true}}
	frugal   = variant{name: "--memory 256MiB", sluice: sluice{flags: []string{"--memory", "256MiB"}}}
	theirs   = variant{name: kafkaName}
)

func versusKafka(figure figureName, goals ...goal) row {
	return row{figure, sluiceName, kafkaName, goals}
}

var (
	ahead     = goal{above, 1, ofRatio}
	lower     = goal{below, 1, ofRatio}
	clientRow = versusKafka(clientCPU)
	loopRow   = row{loopPercent, sluiceName, "", []goal{{below, 25, ofValue}}}
	memoryRow = row{brokerRSS, frugal.name, kafkaName, []goal{{atMost, 320, ofValue}, {atMost, 1.0 / 3, ofRatio}}}
)

func catchingUp(name, title, flags string) trial {
	return trial{name, title, "--backlog 8GiB --rate 20000 " + flags, []variant{ours, theirs},
		[]row{versusKafka(backlogRate, goal{atLeast, 1, ofRatio}), versusKafka(endToEndP99, lower), versusKafka(brokerSeconds), versusKafka(clientSeconds)}}
}

// costOf compares Sluice with itself.
func costOf(name, title, flags string, plain, changed variant, figures ...figureName) trial {
	t := trial{name, title, flags, []variant{plain, changed}, nil}
	for _, figure := range figures {
		t.rows = append(t.rows, row{figure, changed.name, plain.name, nil})
	}
	return t
}

// linesFlag stands for the file that the command is given.
const linesFlag = "--lines FILE"

var trials = []trial{
	{"one-topic", "1 topic, 16 partitions, one group", "", []variant{profiled, theirs, frugal},
		[]row{versusKafka(throughput, ahead), versusKafka(brokerCPU, goal{atMost, 0.5, ofRatio}), clientRow, loopRow, memoryRow}},
	{"produce", "The same, producing only", "--groups 0", []variant{ours, {name: floorName}},
		[]row{{throughput, sluiceName, floorName, nil}, {brokerCPU, sluiceName, floorName, []goal{{atMost, 2, ofRatio}}}, {clientCPU, sluiceName, "", nil}}},
	{"many-topics", "1,000 topics of 10 partitions, two groups", "--topics 1000 --partitions 10 --groups 2", []variant{profiled, theirs, frugal},
		[]row{versusKafka(throughput, goal{atLeast, 1.5, ofRatio}), versusKafka(brokerCPU, goal{atMost, 0.25, ofRatio}), clientRow, loopRow, memoryRow}},
	{"synced", "1,000 partitions, every ack synced", "--partitions 1000 --acks all --set flush.messages=1", []variant{ours, theirs},
		[]row{versusKafka(throughput, goal{atLeast, 5, ofRatio}), versusKafka(brokerCPU), clientRow}},
	{"small", "100-byte records, one to a request, 200 connections", smallRequests + " --connections 200", []variant{profiled, theirs},
		[]row{versusKafka(requestRate, ahead), versusKafka(brokerCPUPerRequest, goal{atMost, 0.5, ofRatio}), versusKafka(clientCPUPerRequest), loopRow}},
	{"logs", "Real log lines, lz4", linesFlag + " --compression lz4", []variant{profiled, theirs},
		[]row{versusKafka(throughput, ahead), versusKafka(brokerCPU, goal{atMost, 2.0 / 3, ofRatio}), clientRow, loopRow}},
	{"latency", "140,000 records a second, no linger", "--rate 140000 --linger 0", []variant{ours, theirs},
		[]row{versusKafka(endToEndP99, goal{below, 10, ofValue}, lower), versusKafka(brokerCPU), clientRow}},
	catchingUp("catch-up", "A group catching up on 8 GiB, 16 partitions", ""),
	catchingUp("catch-up-wide", "The same, 1,000 partitions", "--partitions 1000"),
	{"restart", "10,000 partitions, after a kill", "--topics 1000 --partitions 10 --sticky 16 --duration 10m --warm-up 0s",
		[]variant{{name: "8 GiB", sluice: sluice{kill: true, idle: 12 * time.Second}}, {name: "0.8 GiB", flags: "--bytes 819MiB", sluice: sluice{kill: true}}},
		[]row{{readyAfterKill, "8 GiB", "0.8 GiB", []goal{{below, 2, ofValue}}}, {brokerCPU, "8 GiB", "0.8 GiB", nil},
			{brokerRSS, "8 GiB", "0.8 GiB", nil}, {idleCPU, "8 GiB", "", []goal{{below, 1, ofValue}}}}},
	costOf("partitions", "Batches of 64 KiB", "--partitions 10 --sticky 64 --bytes 2GiB --warm-up 1s",
		variant{name: "1,000 partitions", flags: "--topics 100"}, variant{name: "10,000 partitions", flags: "--topics 1000"}, throughput, brokerCPU, brokerRSS),
	costOf("connections", "10,000 small requests a second", smallRequests+" --rate 10000 --duration 5s --warm-up 1s",
		variant{name: "200 connections", flags: "--connections 200"}, variant{name: "2,000 connections", flags: "--connections 2000"}, brokerCPUPerRequest, brokerRSS),
	costOf("tls", "1 topic, one group", "--bytes 2GiB --warm-up 1s",
		variant{name: "no TLS"}, variant{name: "TLS", sluice: sluice{encrypt: true}}, throughput, brokerCPU, clientCPU),
	costOf("tier", "1 topic, one group, until all is uploaded", "--bytes 1GiB --warm-up 0s",
		variant{name: "no tier"}, variant{name: "--tier", tiered: true}, throughput, brokerCPU, brokerRSS),
}

const smallRequests = "--record-size 100 --in-flight 1 --linger 0"
