import { budgetResetDay } from '../usage/budget.ts';
import type { Words } from './en.ts';

export const vi: Words = {
  languageName: 'Tiếng Việt',

  menu: {
    start: 'Chào hỏi',
    help: 'Tôi làm được gì',
    new: 'Bắt đầu cuộc trò chuyện mới',
    stop: 'Dừng câu trả lời',
    steer: 'Ngắt câu trả lời để sửa yêu cầu',
    undo: 'Rút lại tin nhắn vừa rồi',
    compact: 'Thu gọn cuộc trò chuyện thành bản tóm tắt',
    agent: 'Chọn trợ lý',
    timezone: 'Đặt múi giờ',
    language: 'Chọn ngôn ngữ',
    console: 'Mở hango trong trình duyệt',
    invite: 'Mời một người (quản trị viên)',
    people: 'Thành viên và ngân sách (quản trị viên)',
  },

  joining: {
    welcome: (name) => `Chào ${name}! Cứ nhắn cho tôi như nhắn cho một người bạn. Gõ /help để xem tôi làm được gì.`,
    askTimezone: 'Để tôi tính giờ cho đúng, hãy cho biết bạn ở đâu, ví dụ: /timezone Hồ Chí Minh',
    stranger: 'Đây là trợ lý riêng của một gia đình. Nếu đó là nhà bạn, hãy xin quản trị viên một đường dẫn mời.',
    badInvite: 'Lời mời này đã được dùng hoặc đã hết hạn. Hãy xin lời mời mới.',
    alreadyIn:
      'Bạn đã tham gia rồi. Nếu đường dẫn đó dành cho người khác, hãy gửi cho họ: việc bạn mở nó không làm nó mất hiệu lực.',
    nameTaken: (name) => `Đã có người tên ${name}. Hãy chọn tên khác.`,
    inviteUsage: 'Hãy thêm tên người được mời: /invite Bà ngoại',
    invite: (name, url, days) => `Hãy gửi đường dẫn này cho ${name}. Nó dùng được một lần, trong ${days} ngày:\n${url}`,
  },

  issuedOnHost: {
    key: 'Một khóa mới cho tài khoản của bạn vừa được tạo trên máy chủ. Nếu bạn không yêu cầu, hãy hỏi người vận hành hango.',
    invite:
      'Một đường dẫn mời mới vào tài khoản của bạn vừa được tạo trên máy chủ. Nếu bạn không yêu cầu, hãy hỏi người vận hành hango.',
  },

  commands: {
    intro: 'Bạn có thể gửi tin nhắn, ảnh, tài liệu, bảng tính hoặc tin nhắn thoại.',
    groupIntro:
      'Hãy trả lời một tin của tôi, tôi sẽ đáp. Nhắc tên cũng được nếu chế độ riêng tư của tôi đã tắt. Ở đây tôi chỉ thấy những gì thuộc về nhóm này.',
    unknown: 'Tôi không biết lệnh đó. Gõ /help để xem các lệnh.',
    privateOnly: 'Hãy gửi lệnh đó trong cuộc trò chuyện riêng với tôi.',
    newSession: (agent) => `Bắt đầu cuộc trò chuyện mới với ${agent}.`,
    undone: 'Tôi đã rút lại câu trả lời vừa rồi và tin nhắn dẫn đến nó.',
    undoneFor: (admin, asker) => `${admin} đã rút lại tin nhắn vừa rồi của ${asker} và câu trả lời của tôi.`,
    steerUsage: 'Hãy thêm điều bạn muốn tôi làm: /steer viết ngắn hơn',
    steered: 'Tôi đổi hướng ngay.',
    traced: 'Nội dung cuộc trò chuyện này được sao chép sang dịch vụ giám sát của người vận hành máy chủ.',
    notTraced: 'Nội dung cuộc trò chuyện này không được sao chép sang dịch vụ giám sát nào.',
    nothingToStop: 'Không có gì đang chạy.',
    chooseAgent: (agent) => `Bạn đang nói chuyện với ${agent}. Chọn trợ lý khác sẽ bắt đầu cuộc trò chuyện mới.`,
    noSuchAgent: 'Ở đây không có trợ lý đó. Gõ /agent để xem danh sách.',
    more: 'Xem thêm',
    timezoneSet: (zone, time) => `Múi giờ của bạn là ${zone}, bây giờ là ${time}.`,
    unknownTimezone: 'Tôi không biết nơi đó. Hãy thử thành phố lớn gần nhất, hoặc tên như Asia/Ho_Chi_Minh.',
    chooseLanguage: 'Bạn muốn tôi thông báo bằng ngôn ngữ nào?',
    languageSet: 'Tôi sẽ dùng tiếng Việt.',
    consoleLink: (link, minutes) =>
      `Đường dẫn này đăng nhập bạn vào trang web của hango. Chỉ dùng được một lần, trong ${minutes} phút. Đừng gửi cho ai khác.\n\n${link}`,
    people: 'Thành viên:',
    admin: 'quản trị viên',
    notJoined: 'chưa vào Telegram',
    remove: (name) => `Xoá ${name}`,
    confirmRemove: (name) =>
      `Xoá ${name}? Các cuộc trò chuyện, ghi nhớ và lời nhắc riêng của họ sẽ bị xoá vĩnh viễn. Những gì họ đã chia sẻ vẫn còn.`,
    removed: (name) => `Đã xoá ${name}.`,
  },

  budgets: {
    of: (name) => `Ngân sách của ${name}`,
    perMonth: (usd) => `$${usd} mỗi tháng`,
    none: 'Không giới hạn',
    usage: 'Hãy bấm một mức, hoặc gõ: /people budget Bà ngoại 7.50',
    near: (usd, day) => `Bạn đã dùng 80% trong $${usd} của tháng này. Sẽ tính lại từ ngày ${day}.`,
    householdNear: (usd, day) =>
      `Gửi quản trị viên: cả nhà đã dùng 80% trong $${usd} của tháng này. Sẽ tính lại từ ngày ${day}.`,
  },

  answers: {
    stopped: 'Đã dừng.',
    empty: 'Tôi không có gì để nói thêm.',
    cutShort: 'Câu trả lời đã chạm giới hạn độ dài. Hãy nhắn "tiếp đi" để xem phần còn lại.',
    tooManySteps: 'Tôi dừng lại sau khá nhiều bước. Hãy nhắn "tiếp đi" nếu bạn muốn tôi làm tiếp.',
    declined: 'Mô hình từ chối trả lời câu này nên tôi đã bỏ nó khỏi cuộc trò chuyện.',
    resetsAt: (time) => `Giới hạn được đặt lại lúc ${time}.`,
    onFallback: (model) => `Gói thuê bao đã chạm giới hạn nên ${model} sẽ trả lời câu này, tính phí vào khoá API.`,
    compacted: 'Tôi đã tóm tắt cuộc trò chuyện và sẽ tiếp tục từ bản tóm tắt.',
    historyCut:
      'Mô hình không nhận được một số tin nhắn hoặc tệp trước đó nên tôi không thấy chúng nữa. Bạn gửi lại những gì tôi còn cần nhé.',
    groupUnreachable:
      'Tôi không còn nhắn được trong một nhóm của bạn. Lời nhắc bạn đặt ở đó vẫn chạy: /reminders sẽ liệt kê chúng.',
    couldNotRun: 'Lẽ ra tôi tự làm việc này nhưng không làm được.',
    notDelivered: (name) => `Tin nhắn của bạn không đến được ${name}.`,
    openAddress: (url) => `Mở địa chỉ này. Chủ trang web đọc được toàn bộ địa chỉ:\n\n${url}`,
    mayI: 'Tôi làm việc này được không?',
    allow: 'Cho phép',
    deny: 'Từ chối',
    always: 'Luôn cho phép',
    usingTool: (tool) => `Đang dùng ${tool}…`,
    retrying: 'Mô hình đang bận; tôi đang thử lại…',
  },

  alerts: {
    providerSaid: (words) => `Nhà cung cấp báo: ${words}`,
    disk_low: (free) =>
      `Gửi quản trị viên: ổ đĩa của máy chủ sắp đầy (còn ${free}). Hãy dọn bớt, nếu không tôi sẽ sớm không trả lời được.`,
    delivery_set_aside: (name) =>
      `Gửi quản trị viên: tôi không gửi được một tin cho ${name} nên đã để riêng ra, cho các tin sau đi được. Nguyên nhân có trong nhật ký trên máy chủ.`,
    transcription_broken:
      'Gửi quản trị viên: dịch vụ chép lời từ chối yêu cầu của tôi. Hãy kiểm tra cài đặt trong .env trên máy chủ và tài khoản của dịch vụ đó.',
    backup_failed:
      'Gửi quản trị viên: sao lưu hằng ngày bị lỗi. Các bản cũ vẫn còn, và tôi sẽ thử lại. Hãy kiểm tra xem ổ đĩa có đầy không; nguyên nhân có trong nhật ký trên máy chủ.',
  },

  runAlerts: {
    provider_not_configured:
      'Gửi quản trị viên: chưa có mô hình nào. Hãy thêm khoá API vào .env trên máy chủ rồi khởi động lại hango.',
    provider_auth_failed:
      'Gửi quản trị viên: nhà cung cấp từ chối khoá API. Hãy thay khoá trong .env trên máy chủ rồi khởi động lại hango.',
    provider_no_credit:
      'Gửi quản trị viên: tài khoản API đã hết tiền hoặc chạm hạn mức. Hãy nạp thêm trên trang của nhà cung cấp.',
    provider_account_refused:
      'Gửi quản trị viên: nhà cung cấp từ chối yêu cầu do trạng thái hoặc cài đặt của tài khoản. Hãy kiểm tra tài khoản.',
    provider_misconfigured:
      'Gửi quản trị viên: nhà cung cấp từ chối yêu cầu do cách cài đặt hango hoặc một trợ lý. Hãy kiểm tra phần cài đặt và trợ lý đó.',
    model_not_found:
      'Gửi quản trị viên: nhà cung cấp không có mô hình của một trợ lý. Hãy đổi mô hình cho trợ lý đó, hoặc kiểm tra địa chỉ của nhà cung cấp.',
    cli_not_signed_in:
      'Gửi quản trị viên: phiên đăng nhập Claude đã hết hạn. Trên máy chủ, hãy chạy claude và đăng nhập lại bằng /login.',
    cli_outdated: 'Gửi quản trị viên: Claude Code trên máy chủ đã quá cũ. Hãy chạy claude update ở đó.',
    cli_would_bill_api:
      'Gửi quản trị viên: Claude Code trên máy chủ sẽ tính phí vào khoá API. Hãy đăng nhập bằng gói thuê bao.',
  },

  failures: {
    internal_error: 'Phía tôi gặp trục trặc. Bạn thử lại nhé.',
    restored_from_backup:
      'Máy chủ vừa được khôi phục từ bản sao lưu tạo lúc tôi chưa làm xong việc đó. Nếu vẫn cần, bạn hỏi lại nhé.',
    too_many_crashes: 'Máy chủ bị dừng nhiều lần khi tôi đang làm việc này. Bạn thử lại nhé.',
    provider_not_configured: 'Tôi chưa được kết nối với mô hình nào. Tôi đã báo quản trị viên.',
    provider_auth_failed: 'Khoá truy cập mô hình không còn dùng được. Tôi đã báo quản trị viên.',
    provider_no_credit: 'Tài khoản trả phí cho tôi đã hết tiền. Tôi đã báo quản trị viên.',
    provider_account_refused: 'Tài khoản tôi dùng đang gặp vấn đề. Tôi đã báo quản trị viên.',
    provider_misconfigured: 'Tôi chưa được cài đặt đúng nên mô hình đã từ chối. Tôi đã báo quản trị viên.',
    provider_unavailable: 'Hiện tôi không kết nối được với mô hình. Vài phút nữa bạn thử lại nhé.',
    model_not_found:
      'Mô hình của trợ lý này không tồn tại. Hãy chọn trợ lý khác bằng /agent. Tôi đã báo quản trị viên.',
    context_too_long: 'Cuộc trò chuyện này đã quá dài. Hãy bắt đầu cuộc mới bằng /new.',
    input_refused: 'Mô hình không đọc được tin nhắn đó nên tôi đã bỏ qua. Bạn thử gửi ở dạng khác nhé.',
    deadline_exceeded: 'Việc đó lâu quá nên tôi đã dừng. Bạn thử hỏi từng phần nhỏ hơn nhé.',
    quota_exceeded: () => `Ngân sách tháng này của cả nhà đã hết. Sẽ tính lại từ ngày ${budgetResetDay()}.`,
    budget_exceeded: () =>
      `Bạn đã dùng hết ngân sách tháng này. Sẽ tính lại từ ngày ${budgetResetDay()}, hoặc quản trị viên có thể tăng thêm.`,
    queue_full: 'Bạn có quá nhiều tin nhắn đang chờ. Lát nữa bạn gửi lại nhé.',
    agent_unavailable: 'Trợ lý đó không còn nữa. Bạn gửi lại tin nhắn nhé.',
    no_agent: 'Chưa có trợ lý nào để trò chuyện. Hãy báo quản trị viên.',
    runtime_forbidden:
      'Gói thuê bao không còn dùng được ở đây. Gõ /new để tiếp tục bằng khoá API, tính phí theo mức dùng.',
    cli_session_missing: 'Hãy bắt đầu cuộc trò chuyện mới bằng /new.',
    cli_not_signed_in: 'Phiên đăng nhập Claude đã hết hạn. Trên máy chủ, hãy chạy claude và đăng nhập lại bằng /login.',
    cli_usage_limit:
      'Gói thuê bao đã chạm giới hạn sử dụng. Hãy chờ đến lúc được đặt lại, hoặc chọn trợ lý khác bằng /agent.',
    cli_would_bill_api:
      'Claude Code trên máy chủ sẽ tính phí vào khoá API nên tôi không chạy. Hãy đăng nhập bằng gói thuê bao.',
    cli_outdated: 'Claude Code trên máy chủ đã quá cũ. Hãy chạy claude update ở đó rồi thử lại.',
    cli_crashed: 'Claude Code bị dừng bất ngờ. Bạn thử lại nhé.',
    cli_silent: 'Claude Code không phản hồi nên tôi đã dừng nó. Bạn thử lại nhé.',
    cli_bridge_failed: 'Claude Code không kết nối được với các công cụ của tôi. Bạn thử lại nhé.',
    unsupported_attachment: 'Tôi không đọc được loại tin nhắn này. Bạn thử gửi chữ, ảnh hoặc tệp nhé.',
    attachment_too_large: 'Tệp lớn quá. Mỗi lần tôi chỉ nhận được 20 MB.',
    file_empty: 'Tệp này trống.',
    file_locked: 'Tệp này bị khoá bằng mật khẩu. Bạn mở tệp, lưu hoặc in ra một bản không có mật khẩu rồi gửi lại nhé.',
    file_damaged: 'Tệp này bị hỏng nên tôi không mở được. Bạn tải hoặc lưu lại rồi gửi bản mới nhé.',
    file_too_complex:
      'Tệp này có quá nhiều trang, dòng hoặc điểm ảnh. Bạn gửi phần cần thiết, hoặc một bản nhỏ hơn nhé.',
    file_quota_exceeded: 'Ở đây đã hết chỗ chứa tệp. Bạn xoá bớt bằng /files rồi gửi lại nhé.',
    encoding_unsure:
      'Tôi phải đoán bảng mã của tệp này nên một số chữ có thể bị sai. Để chắc chắn, bạn lưu tệp ở dạng UTF-8 (trong Excel là "CSV UTF-8") rồi gửi lại nhé.',
    too_many_attachments: 'Mỗi lần tôi chỉ nhận được 20 tệp nên đã bỏ qua phần còn lại. Bạn gửi lại các tệp đó nhé.',
    album_incomplete: 'Một phần những gì bạn gửi cùng lúc đã không đến được chỗ tôi. Bạn gửi lại nhé.',
    delivery_set_aside: 'Tôi không gửi được một tin cho bạn ở đây. Bạn đọc nó trong phần thông báo nhé: /console',
    download_failed: 'Tôi không tải được tệp đó từ Telegram. Bạn gửi lại nhé.',
    transcription_off: 'Tôi chưa nghe được tin nhắn thoại. Bạn gõ chữ nhé, hoặc nhờ quản trị viên bật tính năng này.',
    transcription_failed: 'Tôi không chuyển được bản ghi âm đó thành chữ. Bạn thử lại hoặc gõ chữ nhé.',
    transcription_broken: 'Hiện tôi không nghe được tin nhắn thoại, bạn gõ chữ nhé. Tôi đã báo quản trị viên.',
    nothing_heard: 'Tôi không nghe thấy lời nào trong bản ghi âm đó.',
    question_expired: 'Tôi không nhận được câu trả lời nên đã dừng việc đó. Khi nào muốn tiếp tục, bạn cứ nhắn lại.',
    no_question: 'Câu hỏi đó đã khép lại.',
    not_your_question: 'Câu hỏi đó dành cho người khác.',
    not_yours: 'Đó là của người khác nên tôi để nguyên.',
    session_busy: 'Tôi vẫn đang làm. Hãy chờ câu trả lời, hoặc gõ /stop trước.',
    nothing_to_undo: 'Không có gì để hoàn tác.',
    compaction_failed: 'Tôi không tóm tắt được cuộc trò chuyện nên nó vẫn như cũ.',
    file_changed: 'Một tệp tôi đã sửa đã bị thay đổi sau đó nên tôi không hoàn tác gì cả.',
    file_unwritable: 'Tôi không ghi được một tệp đã sửa nên tôi không hoàn tác gì cả.',
    files_elsewhere: 'Các tệp tôi đã sửa nằm ở máy chủ khác nên tôi không hoàn tác được từ đây.',
    invalid_workspace:
      'Thư mục làm việc của trợ lý này không còn hoặc không dùng được. Hãy sửa lại, hoặc chọn trợ lý khác bằng /agent.',
    database_unwritable:
      'Hiện tôi không lưu được gì: ổ đĩa của máy chủ đã đầy hoặc cơ sở dữ liệu chỉ cho đọc. Bạn báo quản trị viên giúp nhé. Khi sửa xong tôi sẽ trả lời; nếu quá một ngày, bạn gửi lại tin nhắn nhé.',
    forbidden: 'Chỉ quản trị viên mới làm được việc đó.',
    not_found: 'Mục đó không còn nữa.',
    last_admin: 'Sẽ không còn ai quản trị được. Trước hết hãy giao quyền quản trị cho một người đăng nhập được.',
    subscription_owner: 'Không thể xoá chủ gói thuê bao khi gói đang bật.',
  },
};
