package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/ncw/directio"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/brokerprocess"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/internal/units"
)

// The floor is the least that any broker must do with what it is sent: take it from a socket,
// compute its CRC32C, copy it into a buffer, and write and sync that, past the page cache.
const (
	floorName        = "the floor"
	floorRequestSize = units.MiB
	floorBufferSize  = 4 * units.MiB
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// newFloorCommand is the receiver, which needs a process of its own for its CPU to be told apart.
func newFloorCommand() *cobra.Command {
	return &cobra.Command{
		Use: "floor ADDRESS FILE", Hidden: true, Args: program.Arguments("ADDRESS", "FILE"),
		RunE: func(_ *cobra.Command, arguments []string) error {
			socket, err := net.Dial("tcp", arguments[0])
			if err != nil {
				return err
			}
			file, err := directio.OpenFile(arguments[1], os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
			if err != nil {
				return err
			}
			return errors.Join(storeAll(socket, file), file.Close(), socket.Close())
		},
	}
}

// storeAll answers each buffer, once it is synced, with the CRC of all so far. One buffer fills
// while the other is written.
func storeAll(socket io.ReadWriter, file *os.File) error {
	request, written := make([]byte, floorRequestSize), make(chan error, 1)
	filling, writing := directio.AlignedBlock(floorBufferSize), directio.AlignedBlock(floorBufferSize)
	written <- nil
	for sum := uint32(0); ; {
		for at := 0; at < len(filling); at += copy(filling[at:], request) {
			if _, err := io.ReadFull(socket, request); errors.Is(err, io.EOF) {
				return <-written
			} else if err != nil {
				return errors.Join(err, <-written)
			}
			sum = crc32.Update(sum, castagnoli, request)
		}
		if err := <-written; err != nil {
			return err
		}
		filling, writing = writing, filling
		go func(buffer []byte, sum uint32) {
			_, err := file.Write(buffer)
			if err = errors.Join(err, file.Sync()); err == nil {
				err = binary.Write(socket, binary.BigEndian, sum)
			}
			written <- err
		}(writing, sum)
	}
}

func measureFloor(ctx context.Context, load *workload, directory string) (*result, error) {
	self, err := os.Executable()
	if err = errors.Join(err, os.Mkdir(directory, 0o700)); err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	defer func() { _ = listener.Close() }()
	receiver, err := brokerprocess.Start(self, "floor", listener.Addr().String(), filepath.Join(directory, "log"))
	if err != nil {
		return nil, err
	}
	defer receiver.Kill()
	defer context.AfterFunc(ctx, receiver.Kill)()
	_ = listener.SetDeadline(time.Now().Add(load.timeout))
	socket, err := listener.Accept()
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, receiver.Output())
	}
	defer func() { _ = socket.Close() }()

	counters := &run{target: target{process: receiver.ID()}, began: time.Now()}
	before, err := counters.sample()
	if err != nil {
		return nil, err
	}
	sent, err := feed(socket, int64(load.bytes), time.Now().Add(load.duration))
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, receiver.Output())
	}
	after, err := counters.sample()
	if err != nil {
		return nil, err
	}
	after.bytes, after.requests = sent, sent/floorRequestSize
	outcome := newResult(before, after, after.at)
	outcome.Check.OK = true
	return outcome, nil
}

// feed returns when all that it sent is synced and has been found intact.
func feed(socket io.ReadWriter, bytesMax int64, end time.Time) (sent int64, err error) {
	// As much as the bench's producers leave unacknowledged.
	const buffersInFlight = inFlightBytes / floorBufferSize
	noise := make([]byte, floorBufferSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	var sum uint32
	var owed []uint32
	for more := true; more || len(owed) > 0; {
		if more && len(owed) < buffersInFlight {
			if _, err := socket.Write(noise); err != nil {
				return sent, err
			}
			sum, sent = crc32.Update(sum, castagnoli, noise), sent+floorBufferSize
			owed, more = append(owed, sum), sent < bytesMax && time.Now().Before(end)
			continue
		}
		var answer uint32
		if err := binary.Read(socket, binary.BigEndian, &answer); err != nil {
			return sent, err
		}
		if answer != owed[0] {
			return sent, errors.New("the floor's receiver did not get what was sent")
		}
		owed = owed[1:]
	}
	return sent, nil
}
