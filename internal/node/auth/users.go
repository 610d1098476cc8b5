package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/crypto/bcrypt"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/internal/base/limits"
	"github.com/sluice-sql/sluice/internal/node/watched"
)

var errWrongCredentials = status.Error(codes.Unauthenticated, "the token, or the user's name or password, is wrong")

type digest = [sha256.Size]byte

// user has one of the two hashes.
type user struct {
	Caller
	tokenHash, passwordHash []byte
	// accepted is a salted digest of the password once it has passed bcrypt, which takes tens of milliseconds.
	accepted atomic.Pointer[digest]
}

// Users are those of a file, as it is now.
type Users struct {
	file *watched.Value[map[string]*user]
	salt string
	// hashing lets wrong passwords take one core at most.
	hashing *semaphore.Weighted
}

// OpenUsers reads a users file.
func OpenUsers(path string, logger *slog.Logger) (*Users, error) {
	file, err := watched.Open(logger, func(contents [][]byte) (*map[string]*user, error) {
		users, err := parseUsers(contents[0])
		return &users, err
	}, path)
	if err != nil {
		return nil, fmt.Errorf("the users in %s: %w", path, err)
	}
	return &Users{file: file, salt: rand.Text(), hashing: semaphore.NewWeighted(1)}, nil
}

// current returns another pointer after each change to the file, and nil for nil Users.
func (u *Users) current() *map[string]*user {
	if u == nil {
		return nil
	}
	return u.file.Get()
}

// identify checks the value of an Authorization header. A token is also its user's password.
func (u *Users) identify(ctx context.Context, authorization string) (Caller, error) {
	users := *u.current()
	if scheme, token, _ := strings.Cut(authorization, " "); strings.EqualFold(scheme, "Bearer") {
		if holder := holderOf(strings.TrimSpace(token), users); holder != nil {
			return holder.Caller, nil
		}
	} else if name, password, ok := (&http.Request{Header: http.Header{"Authorization": {authorization}}}).BasicAuth(); ok {
		if holder := holderOf(password, users); holder != nil && holder.Name == name {
			return holder.Caller, nil
		}
		return u.checkPassword(ctx, users[name], password)
	}
	return Caller{}, errWrongCredentials
}

func holderOf(token string, users map[string]*user) (holder *user) {
	hash := sha256.Sum256([]byte(token))
	for _, candidate := range users {
		if subtle.ConstantTimeCompare(hash[:], candidate.tokenHash) == 1 {
			holder = candidate
		}
	}
	return holder
}

// decoy stands in for a user who has no password, so that the time of a refusal does not tell which names exist.
var decoy = sync.OnceValue(func() *user {
	hash, _ := HashPassword(rand.Text())
	return &user{passwordHash: []byte(hash)}
})

func (u *Users) checkPassword(ctx context.Context, claimed *user, password string) (Caller, error) {
	if claimed == nil || claimed.passwordHash == nil {
		claimed = decoy()
	}
	given := sha256.Sum256([]byte(u.salt + password))
	known := func() bool {
		accepted := claimed.accepted.Load()
		return accepted != nil && subtle.ConstantTimeCompare(given[:], accepted[:]) == 1
	}
	if known() {
		return claimed.Caller, nil
	}
	ctx, cancel := context.WithTimeout(ctx, limits.PasswordWait)
	defer cancel()
	if u.hashing.Acquire(ctx, 1) != nil {
		return Caller{}, status.Errorf(codes.ResourceExhausted, "the password has waited the limit of %s behind others to be checked", limits.PasswordWait)
	}
	defer u.hashing.Release(1)
	if !known() && bcrypt.CompareHashAndPassword(claimed.passwordHash, []byte(password)) != nil {
		return Caller{}, errWrongCredentials
	}
	claimed.accepted.Store(&given)
	return claimed.Caller, nil
}
