// Package wasm runs users' functions that are compiled to WebAssembly. docs/wasm-interface.md
// describes what a module exports, and the bytes that it is sent and returns.
//
// A plan names a module by its hash. A process compiles each once, which is safe for all its
// servers and queries to share, and asks its sources for those that it lacks. A call borrows an
// instance of the module, and one that fails is thrown away with its instance.
package wasm

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
	"golang.org/x/sync/singleflight"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sluice-sql/sluice/internal/base/bug"
	"github.com/sluice-sql/sluice/internal/base/limits"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// keepFor is how long a module that nothing holds stays compiled, for the next statement or pull query.
const keepFor = 10 * time.Minute

// Module is a compiled module. It is safe to share, and is freed when nothing holds it.
type Module struct {
	runtime  wazero.Runtime
	compiled wazero.CompiledModule
	exports  []export
	// calls has an entry for each instance that is borrowed, and idle has the others.
	calls chan struct{}
	idle  chan *instance
	// recent holds the module until keepFor after it was last asked for.
	recent *time.Timer
}

// Source gives the code of a module.
type Source func(hash string) ([]byte, error)

// cache is keyed by content, so what one of its users adds is right for any other.
var cache = struct {
	sync.Mutex
	modules map[string]weak.Pointer[Module]
	sources map[*Source]bool
	loading singleflight.Group
}{modules: map[string]weak.Pointer[Module]{}, sources: map[*Source]bool{}}

// Hash returns the name of a module in catalogs and plans.
func Hash(code []byte) string {
	sum := sha256.Sum256(code)
	return hex.EncodeToString(sum[:])
}

// AddSource lets Load ask a source, until remove is called.
func AddSource(source Source) (remove func()) {
	cache.Lock()
	defer cache.Unlock()
	cache.sources[&source] = true
	return func() {
		cache.Lock()
		defer cache.Unlock()
		delete(cache.sources, &source)
	}
}

// Compile returns the module for some code. An error says why Sluice cannot run it.
func Compile(code []byte) (*Module, error) {
	return cached(Hash(code), func(string) ([]byte, error) { return code, nil })
}

// Load returns the module that has a hash. The first time, that can take seconds.
func Load(hash string) (*Module, error) { return cached(hash, fetch) }

func fetch(hash string) ([]byte, error) {
	cache.Lock()
	sources := slices.Collect(maps.Keys(cache.sources))
	cache.Unlock()
	err := errors.New("this process has no catalog")
	for _, source := range sources {
		var code []byte
		if code, err = (*source)(hash); err == nil && Hash(code) == hash {
			return code, nil
		} else if err == nil {
			err = errors.New("the catalog does not have it")
		}
	}
	return nil, fmt.Errorf("cannot get the module %s: %w", hash, err)
}

func cached(hash string, source Source) (*Module, error) {
	found, err, _ := cache.loading.Do(hash, func() (any, error) {
		cache.Lock()
		m := cache.modules[hash].Value()
		cache.Unlock()
		if m != nil {
			m.recent.Reset(keepFor)
			return m, nil
		}
		code, err := source(hash)
		if err == nil {
			m, err = compile(code)
		}
		if err != nil {
			return m, err
		}
		m.recent = time.AfterFunc(keepFor, func() { runtime.KeepAlive(m) })
		cache.Lock()
		defer cache.Unlock()
		maps.DeleteFunc(cache.modules, func(_ string, known weak.Pointer[Module]) bool { return known.Value() == nil })
		cache.modules[hash] = weak.Make(m)
		return m, nil
	})
	return found.(*Module), err
}

func compile(code []byte) (_ *Module, err error) {
	defer bug.Recover(&err)
	if len(code) > limits.ModuleBytes {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", len(code), limits.ModuleBytes)
	}
	metered, err := meter(code)
	if err != nil {
		return nil, err
	}
	ctx := context.Background()
	instances := limits.ModuleInstancesPerCore * runtime.GOMAXPROCS(0)
	m := &Module{runtime: wazero.NewRuntime(ctx), calls: make(chan struct{}, instances), idle: make(chan *instance, instances)}
	runtime.AddCleanup(m, func(r wazero.Runtime) { _ = r.Close(ctx) }, m.runtime)
	if _, err := wasi_snapshot_preview1.Instantiate(ctx, m.runtime); err != nil {
		return nil, err
	}
	if _, err := m.runtime.NewHostModuleBuilder(meterModule).NewFunctionBuilder().
		WithGoFunction(api.GoFunc(refuel), nil, []api.ValueType{api.ValueTypeI32}).Export(meterFunction).Instantiate(ctx); err != nil {
		return nil, err
	}
	if m.compiled, err = m.runtime.CompileModule(ctx, metered); err != nil {
		return nil, fmt.Errorf("it is not valid WebAssembly 2.0: %w", err)
	}
	if err := checkInterface(m.compiled); err != nil {
		return nil, err
	}
	return m, m.use(false, func(in *instance) (err error) {
		m.exports, err = in.describe()
		return err
	})
}

// use gives work the sole use of an instance, which is a new one if fresh is set. One whose work fails is not used again.
func (m *Module) use(fresh bool, work func(*instance) error) (err error) {
	m.calls <- struct{}{}
	defer func() { <-m.calls }()
	var in *instance
	select {
	case in = <-m.idle:
	default:
	}
	if in != nil && fresh {
		in.close()
	}
	if in == nil || fresh {
		if in, err = m.newInstance(); err != nil {
			return err
		}
	}
	if err = work(in); err != nil {
		in.close()
	} else {
		m.idle <- in
	}
	return err
}

// Used returns the hashes of the modules that a plan, or a part of one, calls.
func Used(plan proto.Message) (hashes []string) {
	_ = protorange.Range(plan.ProtoReflect(), func(path protopath.Values) error { // It fails only if this does.
		if message, ok := path.Index(-1).Value.Interface().(protoreflect.Message); ok {
			if f, ok := message.Interface().(*pb.Function); ok && !slices.Contains(hashes, f.Module) {
				hashes = append(hashes, f.Module)
			}
		}
		return nil
	})
	return hashes
}
