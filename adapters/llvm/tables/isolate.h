// Asks LLVM questions in a child process. A hook may assert or crash on an instruction that no
// pass would have made, and that must cost only the answer to that one question.
#pragma once
#include "probe.h"
#include "llvm/Support/ErrorHandling.h"
#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <set>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

// Lines of text, none of them empty.
using Facts = std::set<std::string>;

// Gives the facts about one subject, such as an opcode, on one processor.
using Question = function_ref<Facts(Probe &, unsigned Subject)>;

// The child's work. It writes each answer's facts and then an empty line, from subject `First` on.
[[noreturn]] inline void answerFrom(unsigned First, unsigned Count, Probe &Asked, Question Ask, int Pipe) {
  rlimit NoCore = {0, 0};
  setrlimit(RLIMIT_CORE, &NoCore);
  dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
  FILE *Out = fdopen(Pipe, "w");
  for (unsigned Subject = First; Subject < Count; ++Subject) {
    for (const std::string &Fact : Ask(Asked, Subject)) fprintf(Out, "%s\n", Fact.c_str());
    fputc('\n', Out);
    fflush(Out);
  }
  _exit(0);
}

// For each of `Count` subjects, the union of its facts over some processors. A question that ends
// the child has no facts, and a new child goes on with the next.
inline std::vector<Facts> askEach(ArrayRef<std::unique_ptr<Probe>> All, unsigned Count, StringRef Topic, Question Ask) {
  std::vector<Facts> Answers(Count);
  unsigned Crashes = 0;
  for (const auto &Asked : All) {
    unsigned Next = 0;
    while (Next < Count) {
      // A child must not inherit output that has yet to be written.
      outs().flush();
      int Pipe[2];
      pid_t Child = pipe(Pipe) == 0 ? fork() : -1;
      if (Child < 0) report_fatal_error("a child process can't be started", false);
      if (Child == 0) answerFrom(Next, Count, *Asked, Ask, Pipe[1]);
      close(Pipe[1]);

      FILE *In = fdopen(Pipe[0], "r");
      Facts Pending;
      char *Line = nullptr;
      size_t Capacity = 0;
      for (ssize_t Length; (Length = getline(&Line, &Capacity, In)) > 0;) {
        if (Length > 1) {
          Pending.emplace(Line, Length - 1);
          continue;
        }
        Answers[Next++].merge(Pending);
        Pending.clear();
      }
      free(Line);
      fclose(In);
      waitpid(Child, nullptr, 0);
      if (Next < Count) {
        ++Crashes;
        ++Next;
      }
    }
  }
  if (Crashes)
    errs() << "note: " << All.front()->Of.Name << ": LLVM stopped on " << Crashes << " of " << Count * All.size()
           << " questions about " << Topic << "\n";
  return Answers;
}
