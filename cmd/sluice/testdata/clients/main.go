// Command clients is a small application on franz-go, sarama or kafka-go. It is a module of its
// own, so that Sluice depends on neither of the last two.
//
//	clients LIBRARY produce HOST:PORT TOPIC CODEC
//	clients LIBRARY join    HOST:PORT TOPIC GROUP
//	clients LIBRARY read    HOST:PORT TOPIC PARTITION
//
// A producer sends each line of KEY, a tab and VALUE, and exits if a record fails. The others
// print each record's partition, offset and value until they are killed. They put what the
// library reports on standard error, and go on.
package main

import (
	"bufio"
	"fmt"
	"iter"
	"log"
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	commitInterval = 200 * time.Millisecond
	retryPause     = 100 * time.Millisecond
	// retriesMax outlasts a restart of the broker, which the defaults of sarama and kafka-go may not.
	retriesMax = 600
)

type library interface {
	produce(codec string)
	join(group string)
	read(partition int)
}

// target is what every role needs. The client's id is the name of its library.
type target struct {
	id      string
	brokers []string
	topic   string
}

func main() {
	if len(os.Args) != 6 {
		log.Fatal("usage: clients LIBRARY produce|join|read HOST:PORT TOPIC CODEC|GROUP|PARTITION")
	}
	to, role, detail := target{os.Args[1], os.Args[3:4], os.Args[4]}, os.Args[2], os.Args[5]
	chosen := map[string]library{"franz-go": franzGo(to), "sarama": saramaGo(to), "kafka-go": kafkaGo(to)}[to.id]
	switch role {
	case "produce":
		chosen.produce(detail)
	case "join":
		chosen.join(detail)
	default:
		chosen.read(must(strconv.Atoi(detail)))
	}
}

// input yields the key and value of each line.
func input() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			if key, value, _ := strings.Cut(lines.Text(), "\t"); !yield([]byte(key), []byte(value)) {
				return
			}
		}
	}
}

func show(partition int, offset int64, value []byte) { fmt.Println(partition, offset, string(value)) }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
