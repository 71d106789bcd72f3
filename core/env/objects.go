package env

import "errors"

// ErrRefused is a failure of an object store that no retry cures until the operator acts: no
// such bucket, bad credentials, access denied, the wrong region.
var ErrRefused = errors.New("refused")

// Objects is an object store: whole, immutable values under keys. A key is one or more
// names of letters, digits, '.', '_' and '-', joined by '/'; no name begins with a dot, and
// no key is the folder of another.
//
// An operation that fails with none of this package's errors has an unknown outcome: it may
// have taken effect, or may still do so later.
//
// The data of a put belongs to the driver until done is called, and the driver never touches
// it afterwards, whatever the outcome: the caller may fill the buffer again, and a put that
// lands late stores the bytes it was given. The result of a get belongs to the caller.
type Objects interface {
	// Name is how the operator knows the store.
	Name() string
	// Put durably stores data under key, replacing what was there.
	Put(key string, data []byte, done func(error))
	// PutNew is Put, but fails with ErrExists if the key is taken.
	PutNew(key string, data []byte, done func(error))
	// Get reads a part of an object, or fails with ErrNotFound. The range is clipped to the
	// object's end.
	Get(key string, part Range, done func([]byte, error))
	// Delete removes an object. A missing one counts as deleted.
	Delete(key string, done func(error))
	// List gives one page of the keys that begin with prefix, in byte order. The first call
	// passes an empty token. A page may be short or empty and still not be the last.
	List(prefix, token string, done func(Page, error))
}

// Range is a part of an object. Bytes of zero means up to the end.
type Range struct {
	Offset int64
	Bytes  int64
}

// Page is a part of a listing.
type Page struct {
	Objects []ObjectInfo
	// Next is the token of the next page, or empty after the last.
	Next string
}

// ObjectInfo names an object and its length.
type ObjectInfo struct {
	Key   string
	Bytes int64
}
