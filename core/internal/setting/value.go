package setting

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

func number(least, most int64, assign func(*Topic, int64)) func(*Topic, string) error {
	return func(topic *Topic, value string) error {
		n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
		switch {
		case err != nil:
			return fmt.Errorf("%q is not a whole number", value)
		case n < least:
			return fmt.Errorf("%d is too low: the least is %d", n, least)
		case n > most:
			return fmt.Errorf("%d is too high: the most is %d", n, most)
		}
		assign(topic, n)
		return nil
	}
}

func choice(names []string, assign func(*Topic, int)) func(*Topic, string) error {
	return func(topic *Topic, value string) error {
		at := slices.Index(names, strings.TrimSpace(value))
		if at < 0 {
			return fmt.Errorf("%q is not one of %s", value, strings.Join(names, ", "))
		}
		assign(topic, at)
		return nil
	}
}

func cleanupPolicy(_ *Topic, value string) error {
	if strings.Contains(value, "compact") {
		return errors.New("compaction is not supported by Sluice: use delete")
	}
	if strings.TrimSpace(value) != "delete" {
		return fmt.Errorf("%q is not a cleanup policy: use delete", value)
	}
	return nil
}

func failoverAfter(topic *Topic, value string) error {
	after, err := meta.ParsePatience(strings.TrimSpace(value))
	topic.Reopens = topic.Reopens || err == nil && after < meta.Forever
	return err
}

func archiveSource(topic *Topic, value string) error {
	value = strings.TrimSpace(value)
	for address := range strings.SplitSeq(value, ",") {
		colon := strings.LastIndexByte(address, ':')
		if _, err := strconv.ParseUint(address[colon+1:], 10, 16); value != "" && (colon < 1 || err != nil || strings.ContainsAny(address, "/@ ")) {
			return fmt.Errorf("%.80q is not a broker's address: write HOST:PORT", address)
		}
	}
	topic.Archived = value != ""
	return nil
}

func bufferBytes(topic *Topic, value string) error {
	const least, most = 16 * units.KiB, 64 * units.MiB
	size, err := units.ParseBytes(value)
	if err != nil {
		return err
	}
	if size != 0 && (size < least || size > most) {
		return fmt.Errorf("%s is not between %s and %s", size, units.Bytes(least), units.Bytes(most))
	}
	topic.BufferBytes = int64(size)
	return nil
}

func exposureCap(topic *Topic, value string) error {
	value = strings.TrimSpace(value)
	if _, err := flush.DefaultCap().With(value); err != nil {
		return err
	}
	topic.Cap = value
	return nil
}
