package client

import (
	"context"
	"maps"
)

type modulesKey struct{}

// WithModule has Exec send a WebAssembly module, for the statements that say LANGUAGE WASM FROM 'name'. The SDK opens no file itself.
func WithModule(ctx context.Context, name string, code []byte) context.Context {
	modules := map[string][]byte{}
	maps.Copy(modules, modulesOf(ctx))
	modules[name] = code
	return context.WithValue(ctx, modulesKey{}, modules)
}

func modulesOf(ctx context.Context) map[string][]byte {
	modules, _ := ctx.Value(modulesKey{}).(map[string][]byte)
	return modules
}
