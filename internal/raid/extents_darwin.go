package raid

import "errors"

func readExtents(string) ([]extent, error) {
	return nil, errors.New("extents are read on Linux only")
}
