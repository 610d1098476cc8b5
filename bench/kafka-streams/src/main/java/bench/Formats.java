package bench;

import com.fasterxml.jackson.core.StreamReadFeature;
import com.fasterxml.jackson.core.StreamWriteFeature;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import com.fasterxml.jackson.databind.ObjectWriter;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.module.blackbird.BlackbirdModule;
import com.google.protobuf.CodedOutputStream;
import com.google.protobuf.MessageLite;
import com.google.protobuf.Parser;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.function.Supplier;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.BinaryEncoder;
import org.apache.avro.io.DatumReader;
import org.apache.avro.io.DatumWriter;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;
import org.apache.avro.specific.SpecificDatumReader;
import org.apache.avro.specific.SpecificDatumWriter;
import org.apache.avro.specific.SpecificRecordBase;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;

/** Typed serdes for sources and sinks. The registry's framing is skipped and written here, with no look-up. */
final class Formats {
  private static final byte[] AVRO_FRAME = {0, 0, 0, 0, 1};
  private static final byte[] PROTOBUF_FRAME = {0, 0, 0, 0, 1, 0};
  private static final ObjectMapper JSON = JsonMapper.builder()
      .addModule(new BlackbirdModule())
      .enable(StreamReadFeature.USE_FAST_DOUBLE_PARSER)
      .enable(StreamWriteFeature.USE_FAST_DOUBLE_WRITER)
      .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES)
      .build();

  interface Conversion<A, B> {
    B apply(A value) throws IOException;

    default B orNull(A value) {
      try {
        return value == null ? null : apply(value);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }

  static <T> Serde<T> serde(Conversion<T, byte[]> write, Conversion<byte[], T> read) {
    return Serdes.serdeFrom((topic, value) -> write.orNull(value), (topic, bytes) -> read.orNull(bytes));
  }

  static <T> Serde<T> json(Class<T> type) {
    ObjectReader reader = JSON.readerFor(type);
    ObjectWriter writer = JSON.writerFor(type);
    return serde(writer::writeValueAsBytes, reader::readValue);
  }

  static <T extends MessageLite> Serde<T> protobuf(Parser<T> parser) {
    int frame = PROTOBUF_FRAME.length;
    return serde(message -> {
      byte[] bytes = Arrays.copyOf(PROTOBUF_FRAME, frame + message.getSerializedSize());
      message.writeTo(CodedOutputStream.newInstance(bytes, frame, bytes.length - frame));
      return bytes;
    }, bytes -> parser.parseFrom(bytes, frame, bytes.length - frame));
  }

  /** Codecs are reused but records are not: Kafka Streams reads a partition's next record before it processes one. */
  static <T extends SpecificRecordBase> Serde<T> avro(Supplier<T> empty) {
    ThreadLocal<Avro<T>> codec = ThreadLocal.withInitial(() -> new Avro<>(empty.get()));
    return serde(value -> codec.get().write(value), bytes -> codec.get().read(bytes));
  }

  private static final class Avro<T extends SpecificRecordBase> {
    private final ByteArrayOutputStream buffer = new ByteArrayOutputStream();
    private final BinaryEncoder encoder = EncoderFactory.get().binaryEncoder(buffer, null);
    private final DatumReader<T> reader;
    private final DatumWriter<T> writer;
    private BinaryDecoder decoder;

    Avro(T empty) {
      empty.getSpecificData().setCustomCoders(true);
      empty.getSpecificData().setFastReaderEnabled(true);
      reader = new SpecificDatumReader<>(empty.getSchema(), empty.getSchema(), empty.getSpecificData());
      writer = new SpecificDatumWriter<>(empty.getSchema(), empty.getSpecificData());
    }

    T read(byte[] bytes) throws IOException {
      decoder = DecoderFactory.get().binaryDecoder(bytes, AVRO_FRAME.length, bytes.length - AVRO_FRAME.length, decoder);
      return reader.read(null, decoder);
    }

    byte[] write(T value) throws IOException {
      buffer.reset();
      buffer.write(AVRO_FRAME);
      writer.write(value, encoder);
      encoder.flush();
      return buffer.toByteArray();
    }
  }
}
