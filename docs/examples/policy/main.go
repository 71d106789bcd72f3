// Command lull measures a flush policy of its own in the simulator, and runs a broker with it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/faults"
	"github.com/sluice/sluice/io/server"
)

var policies = flush.Catalog{"lull": newLull}

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(arguments []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	switch {
	case len(arguments) >= 3 && arguments[0] == "report":
		return report(ctx, arguments[1], arguments[2], arguments[3:])
	case len(arguments) >= 1 && arguments[0] == "serve":
		return serve(ctx, arguments[1:])
	}
	return errors.New("usage: lull report SCENARIO FOLDER [KEY=VALUE...] | lull serve [FLAG...]")
}

func report(ctx context.Context, scenario, folder string, overrides []string) error {
	result, err := faults.Run(ctx, scenario, faults.Options{Policies: policies, Set: overrides, Out: folder})
	if err != nil {
		return err
	}
	return result.WriteText(os.Stdout)
}

func serve(ctx context.Context, arguments []string) error {
	config := server.DefaultConfig()
	maps.Copy(config.Policies, policies)
	flags := flag.NewFlagSet("serve", flag.ExitOnError)
	flags.StringVar(&config.Flush, "flush", "lull", "the policy and its parameters")
	flags.StringVar(&config.DataDirs[0], "data-dir", config.DataDirs[0], "where to keep data")
	flags.StringVar(&config.Listen, "listen", config.Listen, "address for Kafka clients")
	flags.StringVar(&config.Admin, "admin", config.Admin, "address of the admin port")
	if err := flags.Parse(arguments); err != nil {
		return err
	}
	broker, err := server.Start(ctx, config)
	if err != nil {
		return err
	}
	fmt.Printf("Flush policy: %s\nKafka clients: %s\nAdmin: http://%s\n", config.Flush, broker.Address(), broker.AdminAddress())

	<-ctx.Done()
	deadline, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return broker.Stop(deadline)
}
