import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses the topic settings that hosted brokers do. */
public class HostedPolicy implements CreateTopicPolicy {
    private static final Set<String> FORBIDDEN = Set.of("unclean.leader.election.enable", "segment.bytes");

    @Override
    public void validate(RequestMetadata request) {
        if (request.topic().startsWith("__")) {
            return;
        }
        if (request.topic().startsWith("reserved")) {
            throw new PolicyViolationException("that name is reserved");
        }
        request.configs().forEach((name, value) -> {
            if (FORBIDDEN.contains(name) || name.equals("max.message.bytes") && Integer.parseInt(value) > 4 << 20) {
                throw new PolicyViolationException(name + " cannot be " + value);
            }
        });
    }

    @Override
    public void configure(Map<String, ?> settings) {}

    @Override
    public void close() {}
}
