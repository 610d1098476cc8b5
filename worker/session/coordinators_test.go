package session

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

func TestAWorkerFollowsTheMembersUnlessItIsGivenProxies(t *testing.T) {
	for _, c := range []struct{ given, members, want string }{
		{"a", "a b c", "a b c"},
		{"a b c", "a b c, b c d, d e f", "a b c d e f"},
		{"a", "a b c, c d e", "a c d e"},
		{"balancer", "a b c", "balancer a b c"},
		{"x y z", "a b c", "x y z"},
	} {
		// Nothing is dialled before the first call.
		coordinators, err := Dial(strings.Fields(c.given), []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials())})
		require.NoError(t, err)
		for members := range strings.SplitSeq(c.members, ",") {
			coordinators.learn(strings.Fields(members))
		}
		var tried []string
		for range coordinators.size() {
			tried = append(tried, coordinators.conn().Target())
			coordinators.rotate()
		}
		require.Equal(t, strings.Fields(c.want), tried)
		coordinators.Close()
	}
}
