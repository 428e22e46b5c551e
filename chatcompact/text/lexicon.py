"""Kinds of words that make a sentence more or less worth remembering, in English and Chinese.

The lists are everyday vocabulary, grouped by meaning and not drawn from any chat. `salience` gives each kind its
weight. Other languages are judged by digits, names and rarity alone.
"""

import re
from functools import cache
from typing import NamedTuple

from chatcompact.text.patterns import regex
from chatcompact.text.words import has_han, stem, words


class WordClass(NamedTuple):
    english: str  # Matched by stem.
    chinese: str  # Matched anywhere, longest first.


NUMBERS = WordClass(
    """two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million dozen third
    fourth fifth sixth seventh eighth ninth tenth""",
    "二 三 四 五 六 七 八 九 十 百 千 万 零",
)
TIMES = WordClass(
    """yesterday tomorrow ago last next recently week weekend month year since deadline birthday anniversary monday
    tuesday wednesday thursday friday saturday sunday spring summer autumn winter midnight noon childhood""",
    """年 月 岁 星期 礼拜 昨天 昨晚 前天 明天 后天 当初 从前 以前 原先 原本 本来 小时候 生日 期限 截止 之前 以后
    从此 每""",
)
KIN = WordClass(
    """mother father mom mum dad parent sister brother sibling son daughter wife husband aunt uncle cousin niece
    nephew grandmother grandfather grandma grandpa granny family fiance girlfriend boyfriend widow twin kid child
    baby teacher mentor apprentice partner pet dog cat""",
    """父 母 爹 娘 爸 妈 哥 弟 姐 妹 儿子 女儿 闺女 丈夫 妻 媳妇 爷爷 奶奶 外公 外婆 祖 舅 姑 姨 侄 孙 师父 师傅
    徒弟 老家""",
)
NAMING = WordClass(
    "name named called nickname title known password code signal",
    "叫 名 姓 外号 称为 唤作 暗号 密码 口令 代号 记号",
)
BONDS = WordClass(
    """promise swear vow oath owe debt pay price cost fee wage loan borrow lend deal agree contract bargain rule law
    forbid must never unless condition reward bet plan decide""",
    """答应 保证 发誓 约定 说好 欠 债 赔 付 价 钱 借 租 契 合同 规矩 规定 条件 必须 不许 不准 不能 只有 只要 除非 罚
    赌 打算 决定""",
)
CHANGES = WordClass(
    """give gift buy sell steal lose find win die dead kill murder born marry divorce join quit hire adopt move
    start finish build make break wound injure sick poison cure arrest escape betray become new first
    inherit belong own keep send leave bring work job study learn visit write""",
    """送 给 买 卖 偷 丢 找到 赢 死 去世 杀 出生 嫁 娶 加入 辞 搬 做 坏 断 伤 病 毒 药 治 抓 逃 成了 新 留 带
    寄 交 学 写 刻 用 掏出 摸出 取出 拿出""",
)
PARTICULARS = WordClass(
    """red orange yellow green blue purple violet pink brown black white grey gray gold silver copper brass bronze
    iron steel tin wood wooden oak glass stone bone leather silk wool paper north south east west left inside under
    behind""",
    "红 黄 绿 蓝 紫 青 黑 白 金 银 铜 铁 木 玉 石 纸 布 皮 东边 南 西边 北 左 右 底下 里头 枚 张 颗 根 块 封 瓶 斤",
)
GESTURES = WordClass(
    """smile grin smirk laugh chuckle giggle snort sigh nod shrug frown scowl blink wink glance gaze stare look
    watch peer squint lean tilt turn shift pause hesitate murmur mutter whisper breath breathe exhale swallow blush
    flush tremble shiver twitch eye eyebrow brow lip mouth cheek chin jaw throat shoulder face head hair finger hand
    arm expression voice tone moment slowly softly gently quietly slightly faintly briefly finally suddenly stand
    sit step walk rub tap fold straighten settle seem say""",
    """笑 叹 点头 点了点 摇头 摇了摇 抬头 低头 抬起 抬眼 垂 皱 眉 眼 目光 视线 瞥 瞪 望 盯 看 嘴角 唇 脸 肩 下巴
    指尖 手指 声音 嗓 语气 神色 神情 表情 呼吸 口气 转身 转过 回头 站 坐 靠 伸手 顿了 愣 怔 沉默 片刻 半晌 一会 轻轻
    缓缓 慢慢 微微 忽然 终于 似乎 一下 一声 几分 起来 说着""",
)
PLEASANTRIES = WordClass(
    """thanks thank please sorry welcome glad great good nice cool awesome amazing wonderful lovely beautiful fantastic
    congrats congratulations haha lol bye cheers luck proud appreciate fun""",
    "谢谢 多谢 抱歉 对不起 没事 哈哈 放心",
)
FILLERS = WordClass(
    "sure totally definitely absolutely hope fine right maybe guess suppose mean know think feel come go see",
    "好了 好吧 行了 算了 走吧 当然 也许 大概 觉得 知道 什么 怎么",
)
LIKENESSES = WordClass(
    "like though",
    "像 仿佛 好似 似的 如同 一般 一样",
)
VAGUENESS = WordClass(
    """something somebody someone anything anybody anyone everything everybody everyone thing things some any all people
    very quite rather really just even much too again still while always ever""",
    "东西 有人 有些 这么 那么 这样 那样 一点 一些 很 太 也 又 还 都 事 吧 呢 啊 呀 嘛 啦 哦",
)
BEING = WordClass("is are was were", "是")
OWNING = WordClass("my our mine", "我的 我家 我们的 咱们")
TELLER = WordClass("i me", "我")
LISTENER = WordClass("you your", "你 您")
NEWCOMERS = WordClass("a an", "一个 一只 一位 一种 一把 一条 一家 有个")  # They bring something into the story.
REVISIONS = WordClass(
    "instead change raise longer anymore postpone cancel replace switch rename promote appoint henceforth",
    "改 换 涨 降 提前 推迟 推到 如今 从今 往后 不再 任命",
)
DICE = WordClass(
    """roll dice d4 d6 d8 d10 d12 d20 d100 damage initiative modifier bonus advantage disadvantage crit dc ac hp xp
    plus minus perception stealth dex dexterity constitution athletics acrobatics melee radius attack hit""",
    "骰 掷出 检定 判定 先攻 豁免 加值 伤害 暴击 回合 经验值 生命值",
)
ADVERTS = WordClass(
    """ooc subscribe subscriber subs giveaway sponsor merch donate donation charity website patreon discord twitch
    twitter youtube livestream episode viewer chatroom fans podcast hashtag stream broadcast online shipping winner
    audience announcement convention""",
    "订阅 点赞 抽奖 赞助 打赏 直播 粉丝 题外话",
)
# What plots turn on. It tells a recap's lines from the details that memory also keeps.
STAKES = WordClass(
    """kill murder die dead death poison drown war enemy threat threaten danger destroy ruin curse steal thief rob
    kidnap vanish disappear betray traitor spy fraud forge false bribe cheat smuggle sabotage conspiracy secret truth
    confess guilty innocent arrest trial court verdict evidence proof prison accuse blame dismiss exile debt owe sell
    evict foreclose bankrupt deadline unless rescue escape survive mission quest marry forgive inherit alive""",
    """杀 死 尸 毒 害 仇 敌 威胁 逼 危险 毁 盗 劫 绑 失踪 下落 背叛 内鬼 奸细 骗 伪造 瞒 秘密 真相 原来 承认 招认 凶手
    罪 冤 证据 审 判 法院 坐牢 欠 债 抵 押 拆 解散 期限 到期 否则 逃 任务 嫁 娶 原谅 继承 活着""",
)

WORD_CLASSES = {
    "numbers": NUMBERS,
    "times": TIMES,
    "kin": KIN,
    "naming": NAMING,
    "bonds": BONDS,
    "changes": CHANGES,
    "particulars": PARTICULARS,
    "gestures": GESTURES,
    "pleasantries": PLEASANTRIES,
    "fillers": FILLERS,
    "likenesses": LIKENESSES,
    "vagueness": VAGUENESS,
    "being": BEING,
    "owning": OWNING,
    "teller": TELLER,
    "stakes": STAKES,
    "listener": LISTENER,
    "newcomers": NEWCOMERS,
    "revisions": REVISIONS,
    "dice": DICE,
    "adverts": ADVERTS,
}

# What holds from this line on, in place of whatever held before.
LASTING_CHANGE = regex(
    r"rom (?:now|then|here|today|tonight|(?:this|that) \w+) on|enceforth|enamed|no longer|(?:is|are|am) now "
    r"|is the new |从(?:此|今|[这那][^，。]{0,4}起)|今后|往后|改[名叫为成由到在作]|不再"
)
_ANNOUNCES_CHANGE = regex(
    r"\b(?:(?:up|down|back|forward) to|from (?:now|here) on|no longer|any ?more|instead|now"
    r"|(?:chang|rais|postpon|lower|doubl|replac|switch)(?:e|es|ed|ing))\b|" + "|".join(REVISIONS.chinese.split()),
    re.IGNORECASE,
)
_NUMBER_WORDS = frozenset(NUMBERS.english.split())
_CHINESE_NUMBER = regex(f"[两{NUMBERS.chinese.replace(' ', '')}]+")


def figures(text: str) -> set[str]:
    """Its numbers, in digits or in words."""
    found = {word for word in words(text) if word in _NUMBER_WORDS or word[0].isdigit()}
    if has_han(text):
        found.update(_CHINESE_NUMBER.findall(text))
    return found


def announces_change(text: str) -> bool:
    return bool(_ANNOUNCES_CHANGE.search(text))


def stakes(text: str) -> set[str]:
    """The words in it that plots turn on."""
    if has_han(text):
        return set(filter(text.__contains__, STAKES.chinese.split()))
    return _roots(text) & _stakes_roots()


@cache
def _stakes_roots() -> set[str]:
    return _roots(STAKES.english)


def _roots(text: str) -> set[str]:
    """Unlike `terms`, with small words such as "unless"."""
    return {stem(word) or word for word in words(text)}
