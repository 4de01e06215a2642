from radio_bench import found

from uavdet_ros.objects.radio.budget import Budget
from uavdet_ros.objects.radio.status_texts import StatusTexts
from uavdet_ros.objects.record import Changes


def told(changes, bytes_per_s=1500, link_up_s=0, **options):
    """Offer one of the changes each second, and return each text with its time."""
    said, time_s = [], 0

    def send(text):
        said.extend([(time_s, text)] * (time_s >= link_up_s))
        return time_s >= link_up_s

    texts = StatusTexts(send, Budget(bytes_per_s), **options)
    for time_s in range(20):
        texts.offer(changes[min(time_s, len(changes) - 1)])
        texts.tick(time_s)
    return said


def test_each_new_person_is_told_once_and_the_most_confident_first():
    objects = [found(1), found(2, "people", 0.4, latitude=None), found(3, "pedestrian", 0.9)]
    assert told([Changes([*objects, found(4, "person")], {})], known=[4]) == [
        (0, "Person 3 90% 47.00030,8.00000 +1 more"),
        (2, "Person 2 40% no position"),
    ]


def test_a_person_is_told_again_once_there_is_a_position():
    changes = [Changes([found(1, "person", latitude=each)], {}) for each in (None, None, 47)]
    texts = [text for _, text in told(changes)]
    assert texts == ["Person 1 80% no position", "Person 1 80% 47.00000,8.00000"]


def test_texts_wait_for_the_link_and_leave_half_of_a_small_budget():
    people = Changes([found(number, "person") for number in (1, 2, 3)], {})
    assert [time_s for time_s, _ in told([people], 50, link_up_s=3)] == [3, 8, 13]


def test_a_person_who_is_merged_away_is_not_told_again_or_late():
    first = Changes([found(1, "person", 0.9), found(2, "person"), found(3, "person")], {})
    assert len(told([first, Changes([found(2, "person")], {1: 2, 3: None})])) == 1


def test_the_longest_text_fits_a_status_text():
    far = {"latitude": -89.123456, "longitude": -179.123456}
    people = [found(9_999_990 + number, "person", 1.0, **far) for number in range(3)]
    texts = [text for _, text in told([Changes(people, {})], is_rehearsal=True)]
    assert texts[0] == "TEST Person 9999990 100% -89.12346,-179.12346"
    assert max(map(len, texts)) <= 50
