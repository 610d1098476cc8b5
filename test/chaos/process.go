package main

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

// node is a coordinator or a worker, through all the runs of its process.
type node struct {
	name string
	// address is where other nodes reach it, and direct where it listens.
	address, direct string
	dir             string
	command         []string
	// kafka carries its Kafka requests. control carries a worker's calls to the coordinators, and all calls to a coordinator.
	kafka, control *link

	process *os.Process
	exited  chan struct{}
	// up says that the process is meant to be running.
	up bool
	// diskErrors counts the lines of its log that tell of a write past the file size limit.
	diskErrors atomic.Int64
}

func (n *node) data() string { return filepath.Join(n.dir, n.name) }

// start runs the process. Its output passes through a pipe, as a file size limit would also stop its log.
func (n *node) start() error {
	log, err := os.OpenFile(n.data()+".log", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	cmd := exec.Command(n.command[0], n.command[1:]...)
	output, err := cmd.StdoutPipe()
	if cmd.Stderr = cmd.Stdout; err == nil {
		err = cmd.Start()
	}
	if err != nil {
		log.Close()
		return err
	}
	exited := make(chan struct{})
	n.process, n.exited, n.up = cmd.Process, exited, true
	go func() {
		defer close(exited)
		defer log.Close()
		for lines, err := bufio.NewReader(output), error(nil); err == nil; {
			var line string
			line, err = lines.ReadString('\n')
			_, _ = log.WriteString(line)
			if strings.Contains(strings.ToLower(line), syscall.EFBIG.Error()) {
				n.diskErrors.Add(1)
			}
		}
		_ = cmd.Wait()
		fmt.Fprintf(log, "time=%s ended: %s\n", time.Now().Format(time.RFC3339Nano), cmd.ProcessState)
	}()
	return nil
}

func (n *node) hasExited() bool {
	select {
	case <-n.exited:
		return true
	default:
		return false
	}
}

// signal does nothing to a process that has ended.
func (n *node) signal(signal os.Signal) { _ = n.process.Signal(signal) }

func (n *node) kill() {
	n.up = false
	n.signal(syscall.SIGKILL)
	<-n.exited
}

func (n *node) wipe() error { return os.RemoveAll(n.data()) }

// limitFiles sets the size past which the process cannot write a file: a number of bytes, or "unlimited".
func (n *node) limitFiles(size string) error {
	return run(exec.Command("prlimit", "--pid", strconv.Itoa(n.process.Pid), "--fsize="+size+":"))
}

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, output)
	}
	return nil
}
