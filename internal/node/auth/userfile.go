package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/crypto/bcrypt"
)

// The users file has a line for each user: a name, a role and a hash, with spaces between.
// The hash names its own format: "sha256:" and the hex digest of a token, or a bcrypt hash of a
// password. Any other is refused. Blank lines and those that start with # are skipped.
const tokenHashPrefix = "sha256:"

var userName = regexp.MustCompile(`^[\pL\pN_.@+-]{1,128}$`)

// NewToken returns a token and its hash. A fast hash will do, as the token has 130 random bits.
func NewToken() (token, hash string) {
	token = "sluice_" + strings.ToLower(rand.Text())
	digest := sha256.Sum256([]byte(token))
	return token, tokenHashPrefix + hex.EncodeToString(digest[:])
}

// HashPassword returns the hash of a password.
func HashPassword(password string) (string, error) {
	if password == "" {
		return "", errors.New("the password is empty")
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	return string(hash), err
}

func lines(file []byte) []string {
	return slices.Collect(strings.Lines(strings.TrimPrefix(string(file), "\uFEFF")))
}

// parseUsers quotes nothing of a bad line, which may hold a secret in the wrong place.
func parseUsers(file []byte) (map[string]*user, error) {
	users := map[string]*user{}
	for i, line := range lines(file) {
		fields := strings.Fields(line)
		if len(fields) == 0 || strings.HasPrefix(fields[0], "#") {
			continue
		}
		u, err := parseUser(fields)
		if err == nil && users[u.Name] != nil {
			err = fmt.Errorf("%s is listed twice", u.Name)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		users[u.Name] = u
	}
	return users, nil
}

func parseUser(fields []string) (*user, error) {
	if len(fields) != 3 {
		return nil, errors.New("expected a name, a role and a hash")
	}
	if !userName.MatchString(fields[0]) {
		return nil, errors.New("a name must be 1 to 128 letters, digits and _.@+-")
	}
	role, err := ParseRole(fields[1])
	if err != nil {
		return nil, err
	}
	u := &user{Caller: Caller{fields[0], role}}
	if digest, ok := strings.CutPrefix(fields[2], tokenHashPrefix); ok {
		if u.tokenHash, err = hex.DecodeString(digest); err == nil && len(u.tokenHash) == sha256.Size {
			return u, nil
		}
	}
	u.passwordHash = []byte(fields[2])
	if _, err := bcrypt.Cost(u.passwordHash); err != nil {
		return nil, errors.New("the hash is neither sha256: with 64 hex digits nor bcrypt's: sluice user add writes one")
	}
	return u, nil
}

// SetUser adds a user to a file, which it creates if need be, in place of any with that name.
func SetUser(path, name string, role Role, hash string) error {
	fields := []string{name, role.String(), hash}
	if _, err := parseUser(fields); err != nil {
		return err
	}
	others, _, err := withoutUser(path, name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return renameio.WriteFile(path, []byte(others+strings.Join(fields, " ")+"\n"), 0o600)
}

// RemoveUser takes a user out of a file.
func RemoveUser(path, name string) error {
	others, found, err := withoutUser(path, name)
	if err != nil {
		return err
	}
	if !found {
		return fmt.Errorf("%s has no user %q", path, name)
	}
	return renameio.WriteFile(path, []byte(others), 0o600)
}

func withoutUser(path, name string) (others string, found bool, err error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return "", false, err
	}
	if _, err := parseUsers(file); err != nil {
		return "", false, fmt.Errorf("%s: %w", path, err)
	}
	var kept strings.Builder
	for _, line := range lines(file) {
		if fields := strings.Fields(line); len(fields) > 0 && fields[0] == name {
			found = true
		} else {
			kept.WriteString(strings.TrimSuffix(line, "\n") + "\n")
		}
	}
	return kept.String(), found, nil
}
