// Command planted shows that the simulator catches bugs. It builds the broker with each patch in
// bugs/ laid over the source, and runs seeds until one fails. From the repository's root:
//
//	go run ./sim/internal/planted [NAME...]
package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/sim"
)

const seedsMax = 200

// clusterPrefix begins the names of the bugs that are hunted with cluster seeds.
const clusterPrefix = "cluster-"

func main() {
	hunting := flag.Bool("hunt", false, "run the seeds on this very build, and print the first that fails")
	clustered := flag.Bool("cluster", false, "with -hunt, run cluster seeds")
	flag.Parse()
	var err error
	switch {
	case *hunting && *clustered:
		err = hunt(sim.RunCluster)
	case *hunting:
		err = hunt(sim.Run)
	default:
		err = tryAll(flag.Args())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "planted:", err)
		os.Exit(1)
	}
}

// hunt prints nothing if every seed passes.
func hunt(play func(uint64, io.Writer) sim.Result) error {
	debug.SetGCPercent(800)
	for seed := uint64(1); seed <= seedsMax; seed++ {
		if result := play(seed, nil); !result.OK {
			return json.NewEncoder(os.Stdout).Encode(result)
		}
	}
	return nil
}

func tryAll(names []string) error {
	all, err := loadBugs()
	if err != nil {
		return err
	}
	bugs := slices.DeleteFunc(all, func(b bug) bool { return len(names) > 0 && !slices.Contains(names, b.name) })
	if len(bugs) < len(names) {
		return fmt.Errorf("not all of %v are in bugs/", names)
	}
	// The controls have no edits. If a seed failed without a bug, the others would show nothing.
	controls := slices.DeleteFunc([]bug{{name: "none"}, {name: clusterPrefix + "none"}}, func(control bug) bool {
		return !slices.ContainsFunc(bugs, func(b bug) bool { return b.isClustered() == control.isClustered() })
	})
	results, err := tryEach(controls)
	if err != nil {
		return err
	}
	for i, control := range controls {
		if !results[i].OK {
			return fmt.Errorf("%s: seed %d fails with no bug planted: %s", control.name, results[i].Seed, results[i].Violations[0])
		}
	}
	if results, err = tryEach(bugs); err != nil {
		return err
	}
	return report(bugs, results)
}

func tryEach(bugs []bug) ([]sim.Result, error) {
	results := make([]sim.Result, len(bugs))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, b := range bugs {
		group.Go(func() (err error) {
			if results[i], err = try(b); err != nil {
				return fmt.Errorf("%s: %w", b.name, err)
			}
			fmt.Fprintf(os.Stderr, "tried %s %.300q\n", b.name, results[i].Violations)
			return nil
		})
	}
	return results, group.Wait()
}

func (b bug) isClustered() bool { return strings.HasPrefix(b.name, clusterPrefix) }

func try(b bug) (sim.Result, error) {
	folder, err := os.MkdirTemp("", "planted")
	if err != nil {
		return sim.Result{}, err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	overlay, err := b.writeOverlay(".", folder)
	if err != nil {
		return sim.Result{}, err
	}
	binary := filepath.Join(folder, "hunt")
	if output, err := exec.Command("go", "build", "-overlay", overlay, "-ldflags=-w", "-o", binary, "./sim/internal/planted").CombinedOutput(); err != nil {
		return sim.Result{}, fmt.Errorf("build: %w\n%s", err, output)
	}
	output, err := exec.Command(binary, "-hunt", fmt.Sprint("-cluster=", b.isClustered())).Output()
	result := sim.Result{OK: true}
	if err != nil || len(bytes.TrimSpace(output)) == 0 {
		return result, err
	}
	err = json.Unmarshal(output, &result)
	return result, err
}

// report prints the table that docs/simulator.md holds.
func report(bugs []bug, results []sim.Result) error {
	var missed []string
	fmt.Println("| Bug | What it does | Seeds needed | Caught by |\n|---|---|---|---|")
	for i, b := range bugs {
		if results[i].OK {
			missed = append(missed, b.name)
			continue
		}
		check, _, _ := strings.Cut(results[i].Violations[0], ",")
		fmt.Printf("| `%s` | %s | %d | %s |\n", b.name, b.summary, results[i].Seed, check)
	}
	if len(missed) > 0 {
		return fmt.Errorf("not caught within %d seeds: %s", seedsMax, strings.Join(missed, ", "))
	}
	return nil
}
