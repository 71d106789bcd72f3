package kafkaclient

import (
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/cmd/internal/program"
)

const brokersFlag = "brokers"

// AddBrokers adds --brokers, whose default is where "sluice serve" listens unless told otherwise.
func AddBrokers(flags *pflag.FlagSet) {
	flags.StringSliceP(brokersFlag, "b", []string{"127.0.0.1:9092"}, "`HOST:PORT` of one or more brokers, with commas between")
}

// Brokers gives the value of that flag, or else of its variable.
func Brokers(flags *pflag.FlagSet) []string {
	if text := os.Getenv(program.VariableOf(brokersFlag)); text != "" && !flags.Changed(brokersFlag) {
		return strings.Fields(strings.ReplaceAll(text, ",", " "))
	}
	return flags.Lookup(brokersFlag).Value.(pflag.SliceValue).GetSlice()
}
