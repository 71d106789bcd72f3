package scenario

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/faults/internal/array"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

// optionsMax catches a sweep that has multiplied beyond what anyone would wait for.
const optionsMax = 500

// Option is one row of the report: hardware, and a broker's settings on it.
type Option struct {
	Name    string
	Crashes int

	Drive                      string
	Disk                       world.DiskConfig
	Array                      array.Array
	Reliability                array.Reliability
	diskPrice, controllerPrice float64

	Policy, Durability, Visibility string
	Cap                            flush.Cap
	BufferBytes                    int64
	// SegmentBytes is zero unless the scenario states it.
	SegmentBytes int64
	Tier         Tier
}

// Price is that of the hardware, in the scenario's own unit. By default it counts the disks.
func (o Option) Price() float64 { return float64(o.Array.Disks)*o.diskPrice + o.controllerPrice }

func defaultOption() Option {
	broker := core.DefaultConfig()
	return Option{
		Drive:     "hdd",
		Disk:      world.DiskConfig{Profile: world.HDD(), RAID: world.RAID{Members: 1, ChunkBytes: 512 * units.KiB}},
		Array:     array.Array{DiskBytes: 8e12, AnnualFailureRate: 0.015, Rebuild: 24 * time.Hour, UnreadablePerBit: 1e-15},
		diskPrice: 1,
		Policy:    broker.Flush, Durability: "written", Visibility: "memory", Cap: broker.MaxExposed, BufferBytes: broker.BufferBytes,
		Tier: Tier{Latency: 30 * time.Millisecond, BytesPerSecond: 100e6},
	}
}

func (s *Scenario) expand(doc *document) (options []Option, err error) {
	declared := doc.options
	if len(declared) == 0 {
		declared = []namedSettings{{}}
	}
	for _, named := range declared {
		merged := maps.Clone(doc.shared)
		if _, own := named.settings["broker.policy"]; own {
			maps.DeleteFunc(merged, func(name string, _ setting) bool { return strings.HasPrefix(name, parameterPrefix) })
		}
		maps.Copy(merged, named.settings)
		points, err := sweep(namedSettings{named.name, merged}, optionsMax-len(options))
		if err != nil {
			return nil, err
		}
		for _, point := range points {
			option, err := s.build(point, doc.general["run.crashes"].overrides)
			if err != nil {
				return nil, err
			}
			options = append(options, option)
		}
		if err := checkStoreIsUsed(named.settings, options[len(options)-len(points):]); err != nil {
			return nil, err
		}
	}
	if len(options) > optionsMax {
		return nil, fmt.Errorf("%s has more than %d options", s.Source, optionsMax)
	}
	return options, checkStoreIsUsed(doc.shared, options)
}

// sweep gives every combination of the values in lists, each named for what sets it apart.
func sweep(base namedSettings, room int) ([]namedSettings, error) {
	points := []namedSettings{base}
	for _, name := range slices.Concat(names(optionKeys), base.parameters()) {
		swept := base.settings[name]
		if len(swept.values) < 2 {
			continue
		}
		if len(points)*len(swept.values) > room {
			return nil, swept.errorf("the sweeps multiply to more than %d options", optionsMax)
		}
		var next []namedSettings
		for _, point := range points {
			for _, value := range swept.values {
				one, chosen := swept, maps.Clone(point.settings)
				one.values = []string{value}
				chosen[name] = one
				next = append(next, namedSettings{strings.TrimPrefix(point.name+", "+label(name, value), ", "), chosen})
			}
		}
		points = next
	}
	return points, nil
}

func label(name, value string) string {
	switch {
	case slices.Contains([]string{"policy", "durability", "raid", "drive", "io"}, lastPart(name)):
		return value
	case name == tierIntervalKey && isNone(value):
		return "no tier"
	case name == tierIntervalKey:
		return "tier every " + value
	}
	return lastPart(name) + "=" + value
}

func (s settings) parameters() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(name string) bool { return !strings.HasPrefix(name, parameterPrefix) })
}

// build makes one option. A number of crashes from the command line holds for all options, so
// that one flag makes any scenario quick.
func (s *Scenario) build(given namedSettings, crashesOverridden bool) (o Option, err error) {
	o = defaultOption()
	if err := apply(&o, optionKeys, given.settings); err != nil {
		return o, err
	}
	o.Crashes = s.Run.crashes
	if own, found := given.settings["run.crashes"]; found && (own.overrides || !crashesOverridden) {
		if o.Crashes, err = crashCount(strings.Join(own.values, ", ")); err != nil {
			return o, own.errorf("%w", err)
		}
	}
	if err := s.completePolicy(&o, given.settings); err != nil {
		return o, err
	}
	o.Name = cmp.Or(given.name, o.Policy)
	if err := o.completeArray(); err != nil {
		return o, given.blame(s.Source, err, "hardware.disks", "hardware.raid")
	}
	return o, s.checkTier(o, given.settings)
}

func (s *Scenario) completePolicy(o *Option, given settings) error {
	for _, name := range given.parameters() {
		separator := ","
		if !strings.Contains(o.Policy, ":") {
			separator = ":"
		}
		o.Policy += separator + strings.TrimPrefix(name, parameterPrefix) + "=" + given[name].values[0]
	}
	_, err := s.Policies.Parse(o.Policy)
	if err == nil {
		return nil
	}
	suspects := slices.DeleteFunc(given.parameters(), func(name string) bool {
		return !strings.Contains(err.Error(), `: "`+lastPart(name)+`"`) && !strings.Contains(err.Error(), ": "+lastPart(name))
	})
	return given.blame(s.Source, err, slices.Concat(suspects, []string{"broker.policy"}, given.parameters())...)
}

func (o *Option) completeArray() (err error) {
	raid := &o.Disk.RAID
	o.Array.Level, o.Array.Disks = raid.Level, raid.Members
	raid.MemberBytes = o.Array.DiskBytes
	raid.RebuildBytesPerSecond = max(1, int64(float64(o.Array.DiskBytes)/o.Array.Rebuild.Seconds()))
	if err := raid.Validate(); err != nil {
		return err
	}
	o.Reliability, err = o.Array.Reliability()
	return err
}
