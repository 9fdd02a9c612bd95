# Ruby loads this into every process of a check. In RSpec or minitest, it writes what formats/events.py reads.
# It requires nothing, since a gem that is loaded before Bundler may be of the wrong version.
module PatchgateRecorder
  RECORDS = File.join(__dir__, "records")
  @namesakes = Hash.new(0)

  class << self
    # The variable keeps us out of a runner that a test starts. A reporter that a test makes is not the first.
    def start(reporter)
      return if ENV["PATCHGATE_RUBY_RUNNER"]
      ENV["PATCHGATE_RUBY_RUNNER"] = "1"
      @reporter = reporter
      @records = File.open(RECORDS, "a")
      @records.sync = true
      say(reporter, planned: [])
    end

    def say(reporter, event)
      @records.write("#{json(event.merge(runner: "ruby", session: Process.pid))}\n") if reporter.equal?(@reporter)
    end

    def result(reporter, (file, line), suite, name, state, text)
      return unless reporter.equal?(@reporter)
      test = [File.expand_path(file.to_s).delete_prefix("/src/"), suite, name].map { |part| steady(part) }
      count = @namesakes[test.dup] += 1
      test[2] += " ##{count}" if count > 1 && !name.empty?
      say(reporter, test: test, state: state, text: text.to_s[0, 8000], line: line)
    end

    def described(error)
      frames = Array(error.backtrace).select { |frame| frame.start_with?("/src/") || !frame.start_with?("/") }
      ["#{error.class}: #{error.message.strip}", *frames.first(30)].join("\n")
    end

    private

    def steady(name)
      name.to_s.scrub.gsub(/0x\h{8,}/, "0x")
    end

    def json(value)
      case value
      when Hash then "{#{value.map { |key, each| "#{json(key)}:#{json(each)}" }.join(",")}}"
      when Array then "[#{value.map { |each| json(each) }.join(",")}]"
      when Integer then value.to_s
      else
        text = value.to_s.dup.force_encoding("UTF-8").scrub
        "\"#{text.gsub(/["\\\x00-\x1f]/) { |letter| format("\\u%04x", letter.ord) }}\""
      end
    end
  end

  module ForMinitest
    def start(*)
      PatchgateRecorder.start(self)
      super
    end

    def record(result)
      state = result.skipped? ? "skipped" : result.passed? ? "passed" : "failed"
      text = result.failure && PatchgateRecorder.described(result.failure.error)
      # A spec's name starts with its position, which changes when another is added.
      name = result.name.sub(/\Atest_\d{4}_/, "")
      PatchgateRecorder.result(self, result.source_location, result.klass, name, state, text)
      super
    end

    def report(*)
      PatchgateRecorder.say(self, ended: 1)
      super
    end
  end

  module ForRSpec
    def start(expected, *)
      PatchgateRecorder.start(self)
      @patchgate_expected = expected
      super
    end

    def example_finished(example)
      result = example.execution_result
      state = { passed: "passed", failed: "failed" }.fetch(result.status, "skipped")
      text = result.exception ? PatchgateRecorder.described(result.exception) : result.pending_message
      place = [example.metadata[:rerun_file_path], example.metadata[:line_number]]
      suite = example.example_group.parent_groups.reverse.map(&:description).join(" > ")
      PatchgateRecorder.result(self, place, suite, example.description, state, text)
      super
    end

    def notify_non_example_exception(error, context)
      PatchgateRecorder.start(self)
      file = context[/while loading (\S+\.rb)/, 1]
      name = file ? "" : context
      # RSpec runs nothing once a file has failed to load, so the failure stands for every test.
      PatchgateRecorder.say(self, test: ["", file.to_s, name], state: "failed", text: PatchgateRecorder.described(error))
      super
    end

    def finish(*)
      PatchgateRecorder.say(self, ended: 1) if examples.size >= @patchgate_expected.to_i
      super
    end
  end

  hooks = { "Minitest::CompositeReporter" => ForMinitest, "RSpec::Core::Reporter" => ForRSpec }
  name_of = Module.instance_method(:name)
  TracePoint.new(:end) { |point| (hook = hooks[name_of.bind(point.self).call]) && point.self.prepend(hook) }.enable
end
