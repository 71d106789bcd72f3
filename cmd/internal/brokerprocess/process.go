// Package brokerprocess runs a broker or its client as a child process, for benchmarks and for
// tests of the real binary.
package brokerprocess

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	outputBytesMax = 1 << 20
	stopPatience   = 30 * time.Second
)

// Process is a running child.
type Process struct {
	command *exec.Cmd
	output  output
	exited  chan struct{}
	exit    error
}

// output keeps the end of what the child printed.
type output struct {
	mutex sync.Mutex
	text  []byte
}

func (o *output) Write(text []byte) (int, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.text = append(o.text, text...)
	o.text = o.text[max(0, len(o.text)-outputBytesMax):]
	return len(text), nil
}

// Start runs a program.
func Start(program string, arguments ...string) (*Process, error) {
	return StartCommand(exec.Command(program, arguments...))
}

// StartCommand is Start for a command that has input, or a place of its own for standard output.
func StartCommand(command *exec.Cmd) (*Process, error) {
	p := &Process{command: command, exited: make(chan struct{})}
	if command.Stderr = &p.output; command.Stdout == nil {
		command.Stdout = &p.output
	}
	p.command.SysProcAttr = dieWithParent()
	p.command.WaitDelay = time.Second
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	go func() {
		p.exit = p.command.Wait()
		close(p.exited)
	}()
	return p, nil
}

// ID is the process id.
func (p *Process) ID() int { return p.command.Process.Pid }

// Output is what the process has printed, on both streams.
func (p *Process) Output() string {
	p.output.mutex.Lock()
	defer p.output.mutex.Unlock()
	return string(p.output.text)
}

// Await polls until the process is ready. If it exits or the context ends first, the process
// is gone on return and the error holds the last of its output.
func (p *Process) Await(ctx context.Context, interval time.Duration, ready func() bool) error {
	for !ready() {
		select {
		case <-p.exited:
			return fmt.Errorf("it exited (%s): %s", p.command.ProcessState, p.lastWords())
		case <-ctx.Done():
			p.Kill()
			return fmt.Errorf("it was not ready (%w): %s", ctx.Err(), p.lastWords())
		case <-time.After(interval):
		}
	}
	return nil
}

func (p *Process) lastWords() string {
	text := strings.TrimSpace(p.Output())
	return text[max(0, len(text)-2000):]
}

// Signal sends a signal, unless the process has exited.
func (p *Process) Signal(signal os.Signal) { _ = p.command.Process.Signal(signal) }

// Kill ends the process without warning, and waits until it is gone.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Stop asks the process to end, and returns nil if it then exits with status 0.
func (p *Process) Stop() error {
	p.Signal(syscall.SIGTERM)
	defer time.AfterFunc(stopPatience, p.Kill).Stop()
	return p.Wait()
}

// Wait returns nil once the process has exited with status 0.
func (p *Process) Wait() error {
	if <-p.exited; p.exit != nil {
		return fmt.Errorf("%w: %s", p.exit, p.lastWords())
	}
	return nil
}

// Sluice is a "sluice serve" that is ready for clients.
type Sluice struct {
	*Process
	Brokers, Admin string // HOST:PORT; a node that is no broker has only the second
}

// AnyPort lets the broker choose a free port on loopback.
const AnyPort = "127.0.0.1:0"

var (
	brokersLine = regexp.MustCompile(`Kafka clients: +(\S+)\s`)
	adminLine   = regexp.MustCompile(`Admin: +https?://([^\s/]+)[\s/]`)
)

// StartSluice returns once /readyz answers 200.
func StartSluice(ctx context.Context, binary, directory, listen string, flags ...string) (*Sluice, error) {
	process, err := Start(binary, append([]string{"serve", "--data-dir", directory, "--listen", listen, "--admin", AnyPort}, flags...)...)
	if err != nil {
		return nil, fmt.Errorf("start Sluice: %w", err)
	}
	sluice := &Sluice{Process: process}
	if err := process.Await(ctx, 5*time.Millisecond, func() bool { return sluice.announced() && sluice.ready(ctx) }); err != nil {
		return nil, fmt.Errorf("start Sluice: %w", err)
	}
	return sluice, nil
}

func (s *Sluice) announced() bool {
	output := s.Output()
	brokers, admin := brokersLine.FindStringSubmatch(output), adminLine.FindStringSubmatch(output)
	if admin == nil {
		return false
	}
	if s.Admin = admin[1]; brokers != nil {
		s.Brokers = brokers[1]
	}
	return true
}

func (s *Sluice) ready(ctx context.Context) bool {
	if strings.Contains(s.Output(), "Admin: https://") {
		return true // Whom to trust is the caller's knowledge, and a node announces itself once it serves.
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.Admin+"/readyz", nil)
	if err != nil {
		return false
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	_ = response.Body.Close()
	return response.StatusCode == http.StatusOK
}
