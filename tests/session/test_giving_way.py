import threading

from benchmarks.inputs import generate
from ldsx import Document
from ldsx.base.cancel import pause_thread_with


def test_a_thread_is_paused_while_it_reads_and_checks_and_no_other_is():
    text, pauses = generate(3, 400), []

    def work():
        pause_thread_with(lambda: pauses.append(threading.current_thread().name))
        document = Document(text)
        pauses.append("read")
        document.check()

    thread = threading.Thread(target=work, name="polite")
    thread.start()
    thread.join()
    Document(text).check()
    assert set(pauses) == {"polite", "read"}
    assert 0 < pauses.index("read") < len(pauses) - 1
