package testbed

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// Node is a coordinator or a worker, through all the runs of its process.
type Node struct {
	Name string
	// Address is where other nodes reach it, and direct where it listens.
	Address, direct string
	dir             string
	Command         []string
	// Kafka carries its Kafka requests. Control carries a worker's calls to the coordinators, and all calls to a coordinator.
	Kafka, Control *Link

	Process *os.Process
	exited  chan struct{}
	// Up says that the process is meant to be running.
	Up bool
	// DiskErrors counts the lines of its log that tell of a write past the file size limit.
	DiskErrors atomic.Int64
}

func (n *Node) data() string { return filepath.Join(n.dir, n.Name) }

// LogFile has the output of all its runs.
func (n *Node) LogFile() string { return n.data() + ".log" }

// Start runs the process. Its output passes through a pipe, as a file size limit would also stop its log.
func (n *Node) Start() error {
	log, err := os.OpenFile(n.LogFile(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	cmd := exec.Command(n.Command[0], n.Command[1:]...)
	output, err := cmd.StdoutPipe()
	if cmd.Stderr = cmd.Stdout; err == nil {
		err = cmd.Start()
	}
	if err != nil {
		log.Close()
		return err
	}
	exited := make(chan struct{})
	n.Process, n.exited, n.Up = cmd.Process, exited, true
	go func() {
		defer close(exited)
		defer log.Close()
		for lines, err := bufio.NewReader(output), error(nil); err == nil; {
			var line string
			line, err = lines.ReadString('\n')
			_, _ = log.WriteString(line)
			if strings.Contains(strings.ToLower(line), syscall.EFBIG.Error()) {
				n.DiskErrors.Add(1)
			}
		}
		_ = cmd.Wait()
		fmt.Fprintf(log, "time=%s ended: %s\n", time.Now().Format(time.RFC3339Nano), cmd.ProcessState)
	}()
	return nil
}

func (n *Node) HasExited() bool {
	select {
	case <-n.exited:
		return true
	default:
		return false
	}
}

// Signal does nothing to a process that has ended.
func (n *Node) Signal(signal os.Signal) { _ = n.Process.Signal(signal) }

// Kill returns once the process has ended.
func (n *Node) Kill() {
	n.Up = false
	n.Signal(syscall.SIGKILL)
	<-n.exited
}

// Wipe deletes its data directory.
func (n *Node) Wipe() error { return os.RemoveAll(n.data()) }

// LimitFiles sets the size past which the process cannot write a file: a number of bytes, or "unlimited".
func (n *Node) LimitFiles(size string) error {
	return run(exec.Command("prlimit", "--pid", strconv.Itoa(n.Process.Pid), "--fsize="+size+":"))
}

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, output)
	}
	return nil
}
