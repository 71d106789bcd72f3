package block

// Verify checks a block's checksum and version, which needs no dictionary.
func Verify(block []byte) error {
	_, _, err := unseal(block)
	return err
}
