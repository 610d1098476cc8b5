// Package auth decides who a caller is and what it may do.
//
// A [Guard] stands before a node's gRPC services and HTTP routes. It checks a call's credentials as it
// opens, and again only if the users change. Code behind it that knows more of what a call
// does asks [Require]. All types are safe to share.
package auth

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Role is a set of rights. Each includes those of the roles before it.
type Role int

// The roles. Node comes only with a node's certificate, and never with a user's credentials.
const (
	Nobody Role = iota
	Read
	Write
	Admin
	Node
)

var roleNames = []string{"nobody", "read", "write", "admin", "node"}

func (r Role) String() string { return roleNames[r] }

// ParseRole accepts the roles that a user can have.
func ParseRole(name string) (Role, error) {
	if role := Role(slices.Index(roleNames, strings.ToLower(name))); role >= Read && role <= Admin {
		return role, nil
	}
	return Nobody, fmt.Errorf("the role must be %s, %s or %s", Read, Write, Admin)
}

// Caller is who makes a call. Name is empty unless it is a user.
type Caller struct {
	Name string
	Role Role
}

type callerKey struct{}

// CallerOf returns the caller that a Guard has admitted. Work that came through none is the node's own.
func CallerOf(ctx context.Context) Caller {
	if caller, ok := ctx.Value(callerKey{}).(Caller); ok {
		return caller
	}
	return Caller{Role: Node}
}

// Require returns a gRPC error unless the context's caller has the role.
func Require(ctx context.Context, role Role) error { return CallerOf(ctx).require(role) }

func (c Caller) require(role Role) error {
	switch {
	case c.Role >= role:
		return nil
	case role == Node && c.Role == Nobody:
		return status.Error(codes.Unauthenticated, "this call needs a node's certificate")
	case role == Node:
		return status.Error(codes.PermissionDenied, "only the cluster's nodes may make this call")
	case c.Role == Nobody:
		return status.Error(codes.Unauthenticated, "this server needs a token, or a user's name and password")
	default:
		return status.Errorf(codes.PermissionDenied, "this needs the role %s, and %s has the role %s", role, c.Name, c.Role)
	}
}
