// Command shelf runs a broker whose tier is an object store of its own.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/sluice/sluice/io/loop"
	"github.com/sluice/sluice/io/object"
	"github.com/sluice/sluice/io/server"
)

// onShelf is the settings of a node whose tier is the shelf in that folder.
func onShelf(config server.Config, folder string) server.Config {
	config.OpenTier = func(l *loop.Loop) (object.Store, error) { return openShelf(l, folder) }
	return config
}

func main() {
	config := server.DefaultConfig()
	folder := flag.String("shelf", "shelf", "the folder of the object store")
	flag.StringVar(&config.DataDirs[0], "data-dir", config.DataDirs[0], "where to keep data")
	flag.StringVar(&config.Listen, "listen", config.Listen, "address for Kafka clients")
	flag.StringVar(&config.Admin, "admin", config.Admin, "address of the admin port")
	flag.Parse()
	if err := serve(onShelf(config, *folder)); err != nil {
		log.Fatal(err)
	}
}

func serve(config server.Config) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	broker, err := server.Start(ctx, config)
	if err != nil {
		return err
	}
	fmt.Printf("Tier: %s\nKafka clients: %s\nAdmin: http://%s\n", broker.TierName(), broker.Address(), broker.AdminAddress())

	<-ctx.Done()
	deadline, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return broker.Stop(deadline)
}
