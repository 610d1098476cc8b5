package wasm

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/sluice-sql/sluice/internal/base/limits"
)

const (
	// fuelPortion takes some tens of microseconds to burn.
	fuelPortion = 20_000
	// maxPortionTime is the most that one portion counts for, so that a paused or starved process fails no row.
	maxPortionTime = 5 * time.Millisecond
	// stderrBytes is how much of what a module prints goes into the error of a trap.
	stderrBytes = 400
)

// overrun is the error of a call that has met a limit.
type overrun string

func (o overrun) Error() string { return string(o) }

func isOverrun(err error) bool {
	_, ok := errors.AsType[overrun](err)
	return ok
}

var (
	errTime   = overrun(fmt.Sprintf("the function ran longer than the limit of %v", limits.FunctionTime))
	errMemory = overrun(fmt.Sprintf("the function needs more memory than the limit of %d MiB", limits.ModuleMemoryBytes>>20))
	errStart  = errors.New("the module does not start")
	errStack  = overrun("the function's calls nest too deeply")
)

// instance is a module with a memory of its own. It serves one call at a time.
type instance struct {
	ctx          context.Context
	module       api.Module
	buffer, call api.Function
	memory       memory
	stderr       head
	// requestAt and requestRoom give the module's buffer for arguments.
	requestAt, requestRoom uint32
	// used is set once a function has run, and may have left something behind.
	used bool

	spent   time.Duration
	checked time.Time
	stack   [2]uint64
}

type instanceKey struct{}

func (m *Module) newInstance() (_ *instance, err error) {
	in := &instance{}
	in.ctx = experimental.WithMemoryAllocator(context.WithValue(context.Background(), instanceKey{}, in), &in.memory)
	// Anything not given here is absent: files, sockets, arguments and the environment.
	config := wazero.NewModuleConfig().WithName("").WithStartFunctions(initializeExport).
		WithStderr(&in.stderr).WithSysWalltime().WithSysNanotime().WithRandSource(random{in})
	if in.module, err = m.runtime.InstantiateModule(in.ctx, m.compiled, config); err != nil {
		return nil, fmt.Errorf("%w: %w", errStart, in.explain(err))
	}
	in.buffer, in.call = in.module.ExportedFunction(bufferExport), in.module.ExportedFunction(callExport)
	return in, nil
}

func (in *instance) close() { _ = in.module.Close(in.ctx) } // It has no files, so that cannot fail.

// refuel is the import that meter adds.
func refuel(ctx context.Context, stack []uint64) {
	ctx.Value(instanceKey{}).(*instance).checkTime()
	stack[0] = fuelPortion
}

// checkTime counts the time since it last ran. A panic is how wazero lets the host end a call.
func (in *instance) checkTime() {
	now := time.Now()
	if !in.checked.IsZero() {
		in.spent += min(now.Sub(in.checked), maxPortionTime)
	}
	if in.checked = now; in.spent > limits.FunctionTime {
		panic(errTime)
	}
}

// random gives an instance random bytes. The host makes them, which takes time but no fuel.
type random struct{ in *instance }

func (r random) Read(p []byte) (int, error) {
	const portion = 64 << 10
	r.in.checkTime()
	return rand.Read(p[:min(len(p), portion)])
}

// invoke calls an export with up to two arguments, under the limits.
func (in *instance) invoke(export api.Function, first, second int) (uint64, error) {
	in.spent, in.checked, in.stderr, in.memory.refused = 0, time.Time{}, in.stderr[:0], false
	in.stack = [2]uint64{uint64(first), uint64(second)}
	if err := export.CallWithStack(in.ctx, in.stack[:]); err != nil {
		return 0, in.explain(err)
	}
	return in.stack[0], nil
}

// run calls one of the module's functions. The response lasts until the instance is next used.
func (in *instance) run(function, rows int, request []byte) ([]byte, error) {
	in.used = true
	if len(request) > int(in.requestRoom) {
		room := min(len(request)+len(request)/4, limits.ModuleMemoryBytes)
		at, err := in.invoke(in.buffer, room, 0)
		if err != nil {
			return nil, err
		}
		in.requestAt, in.requestRoom = uint32(at), uint32(room)
	}
	if !in.module.Memory().Write(in.requestAt, request) {
		return nil, errors.New("the module's buffer is outside its memory")
	}
	return in.response(in.invoke(in.call, function, rows))
}

// response returns the bytes that an export's result points at.
func (in *instance) response(place uint64, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	response, ok := in.module.Memory().Read(uint32(place>>32), uint32(place))
	if !ok {
		return nil, errors.New("the function's result is outside its memory")
	}
	return response, nil
}

// explain turns the error of a trap into one line for the user.
func (in *instance) explain(err error) error {
	cause, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "wasm error: "), "\n")
	switch printed := strings.Join(strings.Fields(strings.ToValidUTF8(string(in.stderr), "")), " "); {
	case in.spent > limits.FunctionTime:
		return errTime
	case in.memory.refused:
		return errMemory
	case cause == "stack overflow":
		return errStack
	case printed != "":
		return fmt.Errorf("the function trapped (%s): %s", cause, printed)
	default:
		return fmt.Errorf("the function trapped (%s)", cause)
	}
}

// memory is an instance's linear memory. Sluice grows it, so as to know when the limit was the cause of a trap.
type memory struct {
	bytes   []byte
	refused bool
}

func (m *memory) Allocate(_, _ uint64) experimental.LinearMemory { return m }

func (m *memory) Free() { m.bytes = nil }

func (m *memory) Reallocate(size uint64) []byte {
	if size > limits.ModuleMemoryBytes {
		m.refused = true
		return nil
	}
	if size > uint64(cap(m.bytes)) {
		m.bytes = append(make([]byte, 0, min(size+size/2, limits.ModuleMemoryBytes)), m.bytes...)
	}
	m.bytes = m.bytes[:size]
	return m.bytes
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), stderrBytes-len(*h))]...)
	return len(p), nil
}
